//! Says that Tierone needs Linux, before the compiler buries that under an error for each thing that
//! only Linux has.

fn main() {
    let system = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    if system != "linux" {
        println!(
            "cargo::error=Tierone runs only on Linux, and this is {system}; use a Linux container or virtual machine, WSL 2, or a Linux CI runner"
        );
    } else {
        println!("cargo::rerun-if-changed=build.rs");
    }
}
