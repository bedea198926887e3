use super::*;
use build::workspace::Package;
use model::Source;

pub const SMALLEST: &str = r#"[matrix]
arch = ["x64", "arm64", "riscv64"]
libc = ["gnu", "musl"]

[product.hello]
package = "hello"

[[product.hello.check]]
run = ["bin/hello", "--version"]
expect = "hello"

[product.tool]
version = "1.2.0"
make = { dir = "src", targets = ["all"] }
files = { "bin/tool" = "out/tool" }
"#;

/// Loads `bytes` beside a workspace whose one package is `hello`.
pub fn load(bytes: impl AsRef<[u8]>) -> Result<Config, Mistake> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let hello = Package {
        about: Default::default(),
        name: "hello".into(),
        version: "0.3.0+build".into(),
        dir: root.join("src"),
        bins: vec!["hello".into()],
        cdylib: None,
        features_for_bins: Vec::new(),
        has_build_script: false,
    };
    let workspace =
        Workspace { root: root.into(), target_dir: root.join("target"), packages: vec![hello] };
    let source = Source::decode(Path::new(FILE_NAME), bytes.as_ref())?;
    Config::check(root, root, &source, raw::split(&source)?, Some(workspace))
}

fn summary(config: &Config) -> String {
    format!("{:?}", config.products)
}

#[test]
fn the_smallest_file_gives_twelve_cells() {
    let config = load(SMALLEST).unwrap();
    assert_eq!(config.cells().len(), 12);
    let hello = &config.products["hello"];
    let riscv = |libc| Target { arch: Arch::RISCV64, libc };
    assert_eq!(hello.identity().stem(riscv(Libc::Musl)), "hello-0.3.0_build-linux-riscv64-musl");
    assert_eq!(hello.glibc_floor(riscv(Libc::Gnu)).unwrap().to_string(), "2.29");
    assert_eq!(hello.checks[0].name, "hello");
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let expected = summary(&load(SMALLEST).unwrap());
    let utf16: Vec<u8> =
        format!("\u{feff}{SMALLEST}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        SMALLEST.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{SMALLEST}").into_bytes(),
        SMALLEST.replace("\"x64\"", "\"AMD64\"").replace("\"gnu\"", "\"Glibc\"").into_bytes(),
        utf16,
    ];
    for variant in variants {
        assert_eq!(summary(&load(variant).unwrap()), expected);
    }
}

#[test]
fn each_mistake_names_its_line_and_a_remedy() {
    let files = "files = { \"bin/tool\" = \"out/tool\" }";
    let with_links = |links: &str| format!("{files}\nlinks = {{ {links} }}");
    let cases = [
        ("package =", "pakage =", 6, "did you mean `package`?"),
        ("make =", "mak =", 14, "did you mean `make`?"),
        ("make =", "cflag = []\nmake =", 14, "did you mean `cflags`?"),
        ("make =", "carries.share = 'helo'\nmake =", 14, "did you mean `hello`?"),
        ("make =", "carries.share = 'tool'\nmake =", 14, "carries a product itself"),
        ("[matrix]", "[Matrix]", 1, "did you mean `matrix`?"),
        ("\"riscv64\"]", "\"riscv\"]", 2, "did you mean `riscv64`?"),
        ("[\"gnu\", \"musl\"]", "[]", 3, "remove the key"),
        ("package = \"hello\"", "package = \"helo\"", 6, "did you mean `hello`?"),
        ("package = \"hello\"", "package = \"hello\"\nglibc.riscv64 = \"2.17\"", 7, "2.29"),
        ("package = \"hello\"", "package = \"hello\"\nname = \"a/b\"", 7, "file names"),
        ("package = \"hello\"", "package = \"hello\"\nname = \"Tool\"", 13, "also named"),
        ("package = \"hello\"", "", 5, "nothing to build"),
        ("[\"bin/hello\", \"--version\"]", "\"bin/hello\"", 9, "expected a list"),
        ("bin/hello", "/bin/true", 9, "not inside the tarball"),
        ("bin/hello", "bin/helo", 9, "did you mean `bin/hello`?"),
        ("expect = \"hello\"", "timeout = 0", 10, "1 to 86400"),
        ("expect = \"hello\"", "needs = [\"jvn\"]", 10, "did you mean `jvm`?"),
        ("version = \"1.2.0\"", "", 12, "needs a version"),
        ("dir = \"src\"", "dir = \"srcs\"", 14, "did you mean `src`?"),
        ("\"bin/tool\"", "\"bin/../../tool\"", 15, "not inside the tarball"),
        ("\"out/tool\"", "\"../tool\"", 15, "not inside the build folder"),
        (files, &with_links("\"bin/t\" = \"../../t\""), 16, "out of the tarball"),
        (files, &with_links("\"a/up\" = \"..\", \"a/out\" = \"up/..\""), 16, "out of the tarball"),
        (files, &with_links("\"bin\" = \"lib\""), 15, "collides"),
    ];
    for (from, to, line, remedy) in cases {
        let Err(Mistake(message)) = load(SMALLEST.replace(from, to)) else {
            panic!("`{to}` was accepted")
        };
        assert!(message.starts_with(&format!("matrix.toml:{line}:")), "{message}");
        assert!(message.contains(remedy), "{message}");
    }
}

#[test]
fn huge_and_deep_files_are_refused() {
    let refusal = |text: String| load(text).err().unwrap().0;
    assert!(refusal("#".repeat(2 << 20)).contains("1 MiB"));
    assert!(refusal(format!("a = {}", "[".repeat(100_000))).len() < 1000);
}

#[test]
fn a_damaged_file_loads_or_gets_a_located_mistake() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..1000 {
        let mut bytes = SMALLEST.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            match random.u8(..3) {
                0 => bytes[at] = random.u8(..),
                1 => drop(bytes.remove(at)),
                _ => bytes.insert(at, b"\"[]{}./\n="[random.usize(..9)]),
            }
        }
        match load(bytes) {
            Ok(config) => assert!(!config.cells().is_empty()),
            Err(Mistake(message)) => assert!(message.starts_with("matrix.toml:"), "{message}"),
        }
    }
}
