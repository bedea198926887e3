use crate::support::{Project, program};

const STEM: &str = "tool-1.2.0-linux-riscv64";

#[test]
fn a_tarball_has_one_folder_with_documents_and_links() {
    let project = Project::tool();
    project.replace("matrix.toml", "files =", "links = { \"bin/alias\" = \"tool\" }\nfiles =");
    project.run("release --target riscv64-gnu").succeeds();
    let listing = project.shell(&format!("tar -tzf dist/{STEM}.tar.gz")).succeeds().stdout;
    let expected =
        ["", "LICENSE", "Readme.md", "THIRD-PARTY-LICENSES.txt", "bin/", "bin/alias", "bin/tool"]
            .map(|name| format!("{STEM}/{name}"));
    assert_eq!(listing.lines().collect::<Vec<_>>(), expected);

    project.replace("matrix.toml", "= \"tool\" }\nfiles", "= \"tol\" }\nfiles");
    project.run("release --target riscv64-gnu").exits(1).says("bin/alias leads to `tol`");
}

#[test]
fn gdb_finds_the_debug_files_by_link_and_by_build_id() {
    let Some(gdb) = program("gdb-multiarch") else {
        return;
    };
    let project = Project::tool();
    project.run("release --target riscv64-gnu").succeeds();
    let ask = |settings: &str| {
        project.shell(&format!(
            "{} -nx -batch {settings} -ex 'info line main' {STEM}/bin/tool 2>&1",
            gdb.display()
        ))
    };
    project.shell(&format!("tar -xzf dist/{STEM}.tar.gz")).succeeds();
    assert!(!ask("").stdout.contains("main.c"), "the program is stripped");

    project
        .shell(&format!("mkdir symbols && tar -C symbols -xzf dist/{STEM}-debug.tar.gz"))
        .succeeds();
    ask(&format!("-iex 'set debug-file-directory symbols/{STEM}'")).says("Line 2 of");

    project.shell(&format!("tar -xzf dist/{STEM}-debug.tar.gz")).succeeds();
    ask("").says("Line 2 of");
}

#[test]
fn another_folder_and_umask_give_the_same_bytes() {
    let sums = ["022", "077"].map(|umask| {
        let project = Project::tool();
        project
            .shell(&format!(
                "umask {umask}; '{}' release --target riscv64",
                crate::support::TIERONE
            ))
            .succeeds();
        project.read("dist/SHA256SUMS")
    });
    assert_eq!(sums[0], sums[1]);
}

#[test]
fn a_rebuild_uses_the_released_commit_and_notices_other_bytes() {
    let project = Project::tool();
    project.commit("Start");
    project.release_native().succeeds();
    project.replace("tool/main.c", "from tool", "from tool, later");
    project.run("verify --rebuild").succeeds().says("the same 2 files");

    project.replace("tool/main.c", "later\"", "later\" NONCE").replace(
        "tool/Makefile",
        "-O2",
        "-O2 -DNONCE=\\\"$$$$\\\"",
    );
    project.release_native().succeeds();
    let mut verify = project.command("verify --rebuild");
    crate::support::finish(verify.env("TMPDIR", project.scratch.path()))
        .exits(1)
        .says(".tar.gz differs");
}

#[test]
fn a_tarball_carries_every_tarball_of_another_product_and_those_are_checked_too() {
    let project = Project::tool();
    project.replace("matrix.toml", "files =", "targets = ['arm64-musl', 'riscv64-musl']\nfiles =");
    project.append("matrix.toml", "[product.host]\nversion = '1'\nmake.dir = 'tool'\nfiles.'bin/host' = 'out/tool'\ncarries.'share/agents' = 'tool'\n");
    project
        .run("release --product host --target riscv64-gnu")
        .succeeds()
        .says("check tool arm64-musl");
    project.shell("tar -C .. -xzf dist/host-1-linux-riscv64.tar.gz").succeeds();
    let carried = project.names_in("../host-1-linux-riscv64/share/agents");
    assert_eq!(
        carried,
        ["arm64", "riscv64"].map(|it| format!("tool-1.2.0-linux-{it}-musl.tar.gz"))
    );
    for name in carried {
        project
            .shell(&format!("cmp dist/{name} ../host-1-linux-riscv64/share/agents/{name}"))
            .succeeds();
    }
}

/// A crate's feature can swap the compressor, after which no earlier release could be rebuilt.
#[test]
fn the_same_files_give_the_tarball_that_the_first_release_made_of_them() {
    let project = Project::empty();
    project
        .write("files/numbers", &String::from_iter((0..20_000).map(|it| format!("{}\n", it * it))));
    let entries = sys::archive::entries_of(&project.path("files"), "top".as_ref()).unwrap();
    sys::archive::write_tar_gz(&project.path("top.tar.gz"), &entries, 7).unwrap();
    let digest = sys::digest::of_file(&project.path("top.tar.gz")).unwrap();
    assert_eq!(digest, "03fb1220e441ee50afb8557b8568df6c08df37f16e747a6b09e160b2b3ffb785");
}
