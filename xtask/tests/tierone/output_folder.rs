use crate::support::{NATIVE, Project};

fn tarball(version: &str) -> String {
    format!("dist/tool-{version}-linux-{}.tar.gz", NATIVE.trim_end_matches("-gnu"))
}

#[test]
fn only_our_own_stale_files_are_deleted() {
    let project = Project::tool();
    project
        .write("dist/notes.txt", "mine")
        .write(&tarball("0.9"), "mine")
        .write("dist/images/cat.png", "mine");
    project.release_native().succeeds();
    project.replace("matrix.toml", "1.2.0", "1.3.0");
    project.release_native().succeeds();
    assert!(!project.path(&tarball("1.2.0")).exists() && project.path(&tarball("1.3.0")).exists());
    for mine in ["dist/notes.txt", &tarball("0.9"), "dist/images/cat.png"] {
        assert_eq!(project.read(mine), "mine");
    }
}

#[test]
fn somebody_elses_file_is_never_replaced() {
    for name in ["dist/manifest.json", "dist/report.html", &tarball("1.2.0")] {
        let project = Project::tool();
        project.write(name, "mine");
        project.release_native().exits(2).says("Tierone did not write it");
        assert_eq!(project.read(name), "mine");
    }
}

#[test]
fn verify_names_each_kind_of_damage_and_a_release_repairs_it() {
    let project = Project::tool();
    let file = tarball("1.2.0");
    let cases = [
        (format!("rm {file}"), "is missing"),
        (format!("echo >> {file}"), "bytes, and the manifest says"),
        (format!("printf damage | dd of={file} bs=1 seek=20 conv=notrunc"), "has changed"),
        ("rm dist/report.html".to_owned(), "report.html is missing"),
        ("sed -i s/Sealed/Signed/ dist/report.html".to_owned(), "report.html has changed"),
        ("sed -i 1d dist/SHA256SUMS".to_owned(), "disagree"),
        ("echo '{' > dist/manifest.json".to_owned(), "cannot use"),
    ];
    for (damage, complaint) in cases {
        project.release_native().succeeds();
        project.run("verify").succeeds();
        project.shell(&damage).succeeds();
        project.run("verify").exits(1).says(complaint);
    }
}

#[test]
fn a_downloaded_release_verifies_without_its_project() {
    let (project, download) = (Project::tool(), Project::empty());
    project.release_native().succeeds();
    download.shell(&format!("cp '{}'/* .", project.path("dist").display())).succeeds();
    download.run("verify").succeeds();
}

#[test]
fn a_projects_own_files_in_the_output_folder_stay_source() {
    let project = Project::tool();
    project.write("dist/tool.1", "mine");
    project.replace("tool/Makefile", "mkdir", "test \"`ls -A ../dist`\" = tool.1\n\tmkdir");
    project.run("init").succeeds();
    assert!(!project.path(".gitignore").exists());
    project.release_native().succeeds();
    assert_eq!(project.release_native().succeeds().steps_done(), [""; 0]);
}
