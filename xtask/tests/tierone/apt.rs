//! The real apt on hosts that are set up badly, with Debian's signed lists in a local mirror.

use crate::support::{NATIVE, Project, Run, finish, program};
use crate::tools::users_cache;

/// A project whose `lock` needs apt for its base and for nothing else that is not cached.
fn with_mirror() -> Option<Project> {
    program("apt-get")?;
    let project = Project::publishable().with_image("packages = [\"zlib1g\"]\n");
    project.run("lock").succeeds();
    let (cache, arch) = (users_cache(), NATIVE.trim_end_matches("-gnu"));
    let script = format!(
        r#"set -e; cache='{}'; mv tierone.lock ../expected; cd ..
        mkdir -p cache/tierone host/lists/partial host/parts host/keys
        ln -s "$cache"/ziglang-* "$cache"/debian13-* cache/tierone
        mkdir -p mirror/dists/trixie/main/binary-$(dpkg --print-architecture); cd mirror/dists/trixie
        (flock 9; cp "$cache"/apt-trixie-{arch}/lists/*_InRelease InRelease
            cp "$cache"/apt-trixie-{arch}/lists/*_Packages $(echo main/*)/Packages) 9<"$cache/locks/apt-trixie-{arch}""#,
        cache.display()
    );
    project.shell(&script).succeeds();
    let host = project.scratch.path().join("host");
    let host = host.display();
    project.write(
        "../host/apt.conf",
        &format!(
            "Dir::Etc::SourceList \"{host}/sources.list\"; Dir::Etc::SourceParts \"{host}/parts\";\n\
             Dir::Etc::Trusted \"{host}/none.gpg\"; Dir::Etc::TrustedParts \"{host}/keys\";\n\
             Dir::State::Lists \"{host}/lists\"; Dir::Cache \"{host}\";\n"
        ),
    );
    Some(project)
}

fn lock(project: &Project, mirror: &str) -> Run {
    let mut command = project.command("lock");
    command.env("APT_CONFIG", project.path("../host/apt.conf"));
    let cache = project.scratch.path().join("cache");
    finish(command.env("XDG_CACHE_HOME", cache).env("TIERONE_DEBIAN_MIRROR", mirror))
}

#[test]
fn neither_the_hosts_keys_nor_its_broken_sources_and_hooks_matter() {
    let Some(project) = with_mirror() else {
        return;
    };
    let scratch = project.scratch.path().display();
    // As on Ubuntu, where only debootstrap knows a Debian mirror.
    project
        .write("../deb/DEBIAN/control", "Package: debootstrap\nVersion: 1\nArchitecture: all\n")
        .write("../deb/usr/sbin/debootstrap", &format!("DEF_MIRROR=\"copy:{scratch}/mirror\"\n"))
        .shell(
            r#"set -e; cd ..; mkdir own; chmod -R go=u-w deb; dpkg-deb --build deb own/a.deb; cd own
            (dpkg-deb --field a.deb; echo Filename: ./a.deb; echo Size: $(wc -c <a.deb)
            echo SHA256: $(sha256sum <a.deb | cut -c-64)) >Packages"#,
        )
        .succeeds();
    let own = format!("Types: deb\nURIs: file:{scratch}/own\nSuites: ./\nTrusted: yes\n");
    project
        .write(
            "../host/sources.list",
            &format!("deb malformed\ndeb file:{scratch}/gone old main\n"),
        )
        .write("../host/parts/a-third-party.list", "<html>404</html>\ndeb [arch\n")
        .write("../host/parts/ubuntu.sources", &format!("Types: deb\nSuites: none\n\n{own}"));
    for hook in ["APT::Update::Pre-Invoke", "APT::Install::Pre-Invoke", "AptCli::Hooks::Install"] {
        project.append("../host/apt.conf", &format!("{hook} {{ \"exit 1\"; }};\n"));
    }
    lock(&project, "").succeeds();
    assert_eq!(project.read("tierone.lock"), project.read("../expected"));
}

#[test]
fn signatures_are_checked_whatever_the_host_allows_and_its_proxy_is_used() {
    let Some(project) = with_mirror() else {
        return;
    };
    project.append(
        "../host/apt.conf",
        "Acquire::AllowInsecureRepositories \"true\"; APT::Get::AllowUnauthenticated \"true\";\n\
         Acquire::http::Proxy::127.0.0.1 \"http://127.0.0.1:2\"; Acquire::Retries::Delay \"false\";\n",
    );
    project.replace("../mirror/dists/trixie/InRelease", "Label: Debian", "Label: Forged");
    let mirror = format!("copy:{}/mirror", project.scratch.path().display());
    lock(&project, &mirror).exits(1).says("is not signed");
    lock(&project, "http://127.0.0.1:1").exits(1).says("127.0.0.1:2");
    assert!(!project.path("tierone.lock").exists());
}
