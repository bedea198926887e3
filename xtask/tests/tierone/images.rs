//! Images, read back by `skopeo` and run by `podman`.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::fake_github::FakeGithub;
use crate::support::registry::{LOGIN, LOGIN_IN_BASE64, Registry};
use crate::support::{NATIVE, Project, Run, TIERONE, finish, program, skip};

impl Project {
    /// Gives `tool` an image with this definition, and commits.
    pub fn with_image(self, definition: &str) -> Project {
        self.replace("matrix.toml", "files =", "image = \"tool\"\nfiles =");
        self.write("images/tool.toml", definition)
            .write(".gitignore", "/dist\n")
            .commit("Add an image");
        self
    }

    pub fn skopeo(&self, arguments: &str) -> Value {
        let printed =
            self.shell(&format!("skopeo --insecure-policy {arguments}")).succeeds().stdout;
        serde_json::from_str(&printed).unwrap_or_default()
    }
}

fn podman(project: &Project, arguments: &str) -> Run {
    let state = project.scratch.path().join("podman");
    let folders = ["root", "runroot", "tmpdir"]
        .map(|name| format!("--{name}={}", state.join(name).display()));
    let mut podman = Command::new("podman");
    podman.args(folders).args([
        "--storage-driver=vfs",
        "--runtime=runc",
        "--cgroup-manager=cgroupfs",
        "--events-backend=none",
    ]);
    finish(project.isolate(podman.args(arguments.split_whitespace())))
}

/// Runs the riscv64 image, with the static emulator that the release used mounted into it.
fn run_with_podman(project: &Project, image: &str) {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let qemu = cache.join(format!(
        "tierone/debian13-qemu-user-for-5-{}/usr/bin/qemu-riscv64",
        NATIVE.trim_end_matches("-gnu")
    ));
    let run = format!(
        "run --rm --network=none --pull=never --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 -v {}:/qemu:ro --entrypoint /qemu",
        qemu.display()
    );
    let empty = project.scratch.path().join("empty");
    std::fs::create_dir_all(&empty).unwrap();
    let probe = podman(project, &format!("{run} --rootfs {} --version", empty.display()));
    if probe.status != Some(0) {
        return skip(&format!("podman cannot start a container here: {}", probe.stderr));
    }
    podman(project, &format!("pull -q --tls-verify=false --arch riscv64 {image}")).succeeds();
    podman(project, &format!("{run} {image} -strace /opt/tool/bin/tool"))
        .succeeds()
        .says("hello from tool");
    podman(project, &format!("image inspect --format {{{{.Architecture}}}}/{{{{.User}}}} {image}"))
        .succeeds()
        .says("riscv64/65532:65532");
}

#[test]
fn a_release_is_published_installed_and_run() {
    let (Some(registry), Some(_), Some(_)) =
        (Registry::with_password(), program("skopeo"), program("curl"))
    else {
        return;
    };
    let (project, github) = (
        Project::tool().with_image("description = \"Greets.\"\nports = [80, \"53/UDP\"]\n"),
        FakeGithub::start(),
    );
    let (host, release) =
        (&registry.host, format!("release --publish --registry {}/Acme", registry.host));
    github.run(&project, &release).exits(1).says(&format!("docker login {host}"));
    assert!(registry.is_empty() && github.state().writes().is_empty());

    project.write(
        "../auth.json",
        &json!({ "auths": { host: { "auth": LOGIN_IN_BASE64 } } }).to_string(),
    );
    let again = github.run(&project, &release).succeeds();
    assert_eq!(again.steps_done(), [""; 0]);
    let manifest = project.manifest();
    let checks = manifest["checks"].as_array().unwrap().iter();
    assert_eq!(checks.filter(|it| it["name"] == "image" && it["outcome"] == "passed").count(), 6);

    let inspect = |what: &str, tag: &str| {
        project.skopeo(&format!("--override-arch riscv64 inspect {what} --tls-verify=false --creds '{LOGIN}' docker://{host}/acme/tool:{tag}"))
    };
    for (index, suffix, libc) in [(0, "", "gnu"), (1, "-musl", "musl")] {
        let found = inspect("--raw", &format!("1.2.0{suffix}"));
        let platforms: Vec<&Value> = found["manifests"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["platform"]["architecture"])
            .collect();
        assert_eq!(platforms, ["amd64", "arm64", "riscv64"]);
        assert_eq!(found["annotations"]["org.opencontainers.image.revision"], manifest["commit"]);
        assert_eq!(found["annotations"]["org.opencontainers.image.description"], "Greets.");
        assert_eq!(found, project.skopeo(&format!("inspect --raw oci:dist/images/tool-{libc}")));
        assert_eq!(
            inspect("", &format!("latest{suffix}"))["Digest"],
            manifest["image_indexes"][index]["digest"]
        );
    }
    let settings = &inspect("--config", "latest")["config"];
    assert_eq!(settings["Entrypoint"], json!(["/opt/tool/bin/tool"]));
    assert_eq!(settings["ExposedPorts"], json!({ "53/udp": {}, "80/tcp": {} }));

    project.skopeo(&format!("--override-arch riscv64 copy --src-tls-verify=false docker://{host}/acme/tool:latest dir:../pulled"));
    let layers = inspect("", "latest")["Layers"].as_array().unwrap().clone();
    let unpack: String = layers
        .iter()
        .map(|it| format!("tar -xzf pulled/{} -C root && ", &it.as_str().unwrap()[7..]))
        .collect();
    let compare = "tar -xzf */dist/tool-1.2.0-linux-riscv64.tar.gz && diff -r tool-1.2.0-linux-riscv64 root/opt/tool";
    let records = project.shell(&format!("cd .. && mkdir root && {unpack}{compare} && cat root/etc/os-release root/var/lib/dpkg/status.d/libc6"));
    records.succeeds().says("VERSION_ID=\"13\"").says("Architecture: riscv64");
    if program("podman").is_some() {
        run_with_podman(&project, &format!("{host}/acme/tool:latest"));
        run_with_podman(&project, &format!("{host}/acme/tool:latest-musl"));
    }

    // The very line that the notes give.
    let notes = github.state().releases[0].body.clone();
    let install = notes.lines().find(|line| line.starts_with("curl")).unwrap();
    assert!(install.contains(&github.url()) && notes.contains("acme/tool:1.2.0-musl"), "{notes}");
    project
        .shell(&format!("{install} -s -- --prefix '../my home' >&2 && '../my home/bin/tool'"))
        .succeeds()
        .says("hello from tool");
}

#[test]
fn another_folder_and_umask_give_the_same_image() {
    let project = Project::publishable().with_image("");
    project.run("release").succeeds();
    let elsewhere = format!(
        "umask 077 && git clone -q . ../clone && cd ../clone && TIERONE_WORK_DIR=../other '{TIERONE}' release"
    );
    project.shell(&format!("({elsewhere}) && diff -r dist/images ../clone/dist/images")).succeeds();

    let blob = project.manifest()["images"][0]["blobs"][1].as_str().unwrap()[7..].to_owned();
    project.write(&format!("dist/images/tool-gnu/blobs/sha256/{blob}"), "other");
    project.run("verify").exits(1).says(&blob);

    project.replace("matrix.toml", "image = \"tool\"\n", "").run("release").succeeds();
    assert!(!project.path("dist/images").exists());
}

#[test]
fn a_base_from_a_registry_must_have_each_platform_and_library() {
    let (Some(registry), Some(_)) = (Registry::start(), program("skopeo")) else {
        return;
    };
    let (host, project) = (
        &registry.host,
        Project::tool().with_image("env = { GREETING = \"hi\" }\nprefix = \"/base\""),
    );
    project
        .run(&format!(
            "release --target {NATIVE} --target musl --publish --allow-partial --registry {host}"
        ))
        .succeeds();
    project.skopeo(&format!("copy --all --format v2s2 --dest-tls-verify=false oci:dist/images/tool-gnu docker://{host}/docker:1"));
    let release_on = |base: &str, target: &str| {
        project.write("images/tool.toml", &format!("base = \"{host}/{base}\"\n"));
        project.run(&format!("release --target {target}"))
    };

    release_on("docker:1", NATIVE).succeeds();
    let config = project.skopeo("inspect --config oci:dist/images/tool-gnu");
    assert_eq!(config["config"]["Env"][0], "GREETING=hi");
    assert_eq!(config["rootfs"]["diff_ids"].as_array().unwrap().len(), 4);
    assert_eq!(
        config["config"]["Labels"]["org.opencontainers.image.base.name"],
        format!("{host}/docker:1")
    );

    release_on("docker:1", "riscv64-gnu")
        .exits(1)
        .says("has no linux/riscv64")
        .says("debian:13-slim");
    project
        .run(&format!("publish --registry {host}/other --allow-partial --allow-dirty"))
        .exits(1)
        .says("image of tool riscv64-gnu failed");
    release_on("tool:latest-musl", "riscv64-gnu")
        .exits(1)
        .says("it lacks /lib/ld-linux-riscv64")
        .says("debian:13-slim");
    release_on("absent", NATIVE).exits(1).says("check the name");

    release_on("docker:1", NATIVE).succeeds();
    let unchanged = format!("release --target {NATIVE}");
    drop(registry);
    assert_eq!(project.run(&unchanged).succeeds().steps_done(), [""; 0]);
}

#[test]
fn a_library_that_the_default_base_lacks_is_named_and_can_be_added() {
    let project = Project::publishable().with_image("");
    let stub = "\t$(CC) -shared -Wl,-soname,libz.so.1 -o out/libz.so -xc /dev/null\n\t$(CC) -Wl,--no-as-needed out/libz.so";
    project.replace("tool/Makefile", "\t$(CC)", stub).replace(
        "matrix.toml",
        "files =",
        "libraries = [\"libz.so.1\"]\nfiles =",
    );
    project
        .run("release")
        .exits(1)
        .says("it lacks libz.so.1, which /opt/tool/bin/tool needs")
        .says("`packages`");
    project.write("images/tool.toml", "packages = [\"zlib1g\"]\n").run("release").succeeds();
    project
        .append("images/tool.toml", "check.expect = \"goodbye\"\n")
        .run("release")
        .exits(1)
        .says("image failed: did not print");
}

#[test]
fn a_mistake_in_a_definition_is_shown_in_its_file() {
    let project = Project::tool().with_image("\u{feff}base = { GLIBC = \"scratch\" }\r\n");
    project.run("plan").succeeds().says("check-image tool riscv64-musl");
    for (definition, problem) in [
        ("entrypont = []", "did you mean `entrypoint`?"),
        ("entrypoint = [\"bin/tol\"]", "did you mean `bin/tool`?"),
        ("base = \"a b\"", "cannot name a repository"),
        ("base = \"scratch\"\npackages = [\"x\"]", "adds to the default base"),
        ("packages = [\"--help\"]", "Debian package"),
        ("prefix = \"/\"", "below the root"),
        ("ports = [70000]", "no port"),
    ] {
        project
            .write("images/tool.toml", definition)
            .run("plan")
            .exits(2)
            .says("images/tool.toml:")
            .says(problem);
    }
}

#[test]
fn a_split_run_checks_the_image_where_the_bundle_goes() {
    let project = Project::publishable().with_image("");
    // The bundle's own program does not run here, so a small one stands in for it.
    let variable = format!("TIERONE_STATIC_{}", NATIVE.trim_end_matches("-gnu").to_uppercase());
    finish(project.command("release --bundles ../bundles").env(variable, "/bin/sh")).succeeds();
    project.run("publish --dir ../site").exits(1).says("no check ran against the image");
    let bundle = format!("../bundles/bundle-{}.tar.gz", NATIVE.trim_end_matches("-gnu"));
    project.run(&format!("check {bundle} --out ../results.json")).succeeds();
    project.run("merge ../results.json").succeeds().says("2 passed");
    project.run("publish --dir ../site").succeeds();
}
