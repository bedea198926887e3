//! For the tests of every crate that reads a manifest.

/// A manifest as schema 1 stores it. Every later Tierone must read this text.
pub const STORED: &str = r#"{
      "schema": 1, "commit": "0123abc", "dirty": false, "source_date_epoch": 946684800,
      "tools": {"zig": "0.15.2"},
      "matrix": [{"product": "hello", "target": "riscv64-gnu"}, {"product": "hello", "target": "x64-musl"}],
      "artifacts": [{"name": "hello-1.0-linux-riscv64.tar.gz", "product": "hello", "target": "riscv64-gnu",
        "kind": "tarball", "version": "1.0", "sha256": "ab", "size": 2048,
        "glibc_floor": "2.29", "libraries": ["libc.so.6"]}],
      "checks": [{"product": "hello", "target": "riscv64-gnu", "name": "version", "level": "smoke",
        "runner": "qemu-user", "emulated": true, "outcome": "passed", "artifact_sha256": "ab"}],
      "failures": [{"step": "build", "product": "hello", "target": "x64-musl", "reason": "it broke"}]
    }"#;
