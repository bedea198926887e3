//! Makes `async-profiler.jar`. Without a JDK the crate still builds, and a release stops for the
//! lack of the file.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const JAR: &str = "async-profiler.jar";
const MANIFEST: &str = "META-INF/MANIFEST.MF";
const PACKAGE: &str = "one/profiler";
/// These tools end before the optimizing compiler could pay off.
const QUICK: [&str; 2] = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"];

fn main() {
    println!("cargo::rerun-if-changed=java");
    println!("cargo::rerun-if-env-changed=TIERONE_JAVA");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let (classes, jar) = (out.join("classes"), out.join(JAR));
    let _ = (fs::remove_dir_all(&classes), fs::remove_file(&jar));
    let Some(jdk) = jdks().find(|bin| dates_entries(bin)) else {
        return println!("cargo::warning=no JDK 17 or later is on PATH: {JAR} is left out");
    };

    let mut javac = Command::new(jdk.join("javac"));
    javac.args(QUICK).args(["--release", "8", "-Xlint:-options", "-proc:none", "-g", "-d"]);
    run(javac.arg(&classes).args(sorted(&Path::new("java").join(PACKAGE))));

    let mut pack = Command::new(jdk.join("jar"));
    pack.args(QUICK).args(["--create", "--no-manifest", "--no-compress"]);
    pack.args(["--date=2000-01-01T00:00:00Z", "--file"]).arg(&jar).args(["-C", "java", MANIFEST]);
    for class in sorted(&classes.join(PACKAGE)) {
        pack.arg("-C").arg(&classes).arg(class.strip_prefix(&classes).expect("it was found there"));
    }
    run(&mut pack);
    println!("cargo::rustc-env=TIERONE_API_JAR={}", jar.display());
}

/// Folders that may hold `javac`, of which the release's own comes first.
fn jdks() -> impl Iterator<Item = PathBuf> {
    let path = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    // Debian links `javac` into /usr/bin only on installing, and `host-packages` are just unpacked.
    let unpacked = path.iter().flat_map(|bin| sorted(&bin.with_file_name("root/usr/lib/jvm")));
    let unpacked = Vec::from_iter(unpacked.map(|home| home.join("bin")));
    let tested = env::var_os("TIERONE_JAVA").map(|java| Path::new(&java).with_file_name(""));
    unpacked.into_iter().chain(tested).chain(path).filter(|bin| bin.join("javac").is_file())
}

/// An older `jar` writes the present time into the file.
fn dates_entries(bin: &Path) -> bool {
    let help = Command::new(bin.join("jar")).args(QUICK).arg("--help").output();
    help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--date"))
}

fn sorted(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.sort();
    paths
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}
