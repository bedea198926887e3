//! The CPUs that Tierone knows. Adding one is adding a row.

use crate::arch::Arch;

#[derive(Clone, Copy)]
pub struct CpuRow {
    pub id: &'static str,
    pub arch: Arch,
    /// What the manifest calls the emulated CPU.
    pub model: &'static str,
    /// The value of `-cpu` for qemu-user, which is to trap on anything newer.
    pub qemu: &'static str,
    /// The model that takes the place of the one in `qemu` for qemu-system.
    pub qemu_system: Option<&'static str>,
    /// Why QEMU cannot run every program for this CPU.
    pub beyond_qemu: Option<&'static str>,
    /// Whether the JDKs that Tierone sets up need more than it has.
    pub is_too_old_for_jdks: bool,
    /// For a CPU that is no baseline itself, the newest one whose programs it runs.
    pub(super) serves: Option<&'static str>,
    /// What it adds to the baselines before it, by the names that ELF files record.
    pub(super) adds: &'static [&'static str],
    /// The same by the names in `/proc/cpuinfo`, as far as compilers use them.
    pub(super) shows: &'static [&'static str],
    /// The length of its RISC-V vectors.
    pub vector_bits: Option<u32>,
    /// Whether vector code runs on it unasked, unless an earlier such row has its vector length.
    pub(super) in_sweep: bool,
    /// How to compile for it.
    pub profile: Option<Profile>,
}

#[derive(Clone, Copy)]
pub struct Profile {
    /// The value of `-march`.
    pub march: &'static str,
    pub rustflag: &'static str,
    /// A variable of Go's, and its value.
    pub go: [&'static str; 2],
}

const fn row(id: &'static str, arch: Arch, qemu: &'static str) -> CpuRow {
    CpuRow {
        id,
        arch,
        model: qemu,
        qemu,
        qemu_system: None,
        beyond_qemu: None,
        is_too_old_for_jdks: false,
        serves: None,
        adds: &[],
        shows: &[],
        vector_bits: None,
        in_sweep: false,
        profile: None,
    }
}

/// A CPU that only runs checks.
const fn variant(id: &'static str, of: &CpuRow, qemu: &'static str) -> CpuRow {
    CpuRow { model: id, serves: Some(of.id), qemu_system: of.qemu_system, ..row(id, of.arch, qemu) }
}

const fn profile(
    march: &'static str,
    rustflag: &'static str,
    go: [&'static str; 2],
) -> Option<Profile> {
    Some(Profile { march, rustflag, go })
}

/// The options for vectors of this length, with the harshest of each choice that V leaves to a CPU.
macro_rules! harsh {
    ($model:literal, $bits:literal) => {
        concat!(
            $model,
            ",zifencei=true,vlen=",
            $bits,
            ",rvv_ta_all_1s=on,rvv_ma_all_1s=on,rvv_vl_half_avl=on"
        )
    };
}

/// A variant with V.
const fn vector(id: &'static str, of: &CpuRow, bits: u32, qemu: &'static str) -> CpuRow {
    CpuRow { adds: &["v"], shows: &["v"], vector_bits: Some(bits), ..variant(id, of, qemu) }
}

const X64_V3: &str = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,\
                      +avx,+avx2,+bmi1,+bmi2,+f16c,+fma,+abm,+movbe,+xsave";

#[rustfmt::skip]
const ARMV8_2: CpuRow = CpuRow {
    shows: &["atomics", "asimdrdm", "crc32", "dcpop"],
    profile: profile("armv8.2-a", "-Ctarget-feature=+v8.2a", ["GOARM64", "v8.2"]),
    ..row("armv8.2-a", Arch::ARM64, "cortex-a55")
};
#[rustfmt::skip]
const ARMV9: CpuRow = CpuRow {
    shows: &["asimddp", "flagm2", "frint", "ilrcpc", "paca", "sve", "sve2"],
    profile: profile("armv9-a", "-Ctarget-feature=+v9a", ["GOARM64", "v9.0"]),
    ..row("armv9.0-a", Arch::ARM64, "neoverse-n2")
};
// The profiles leave `fence.i` to the kernel, but every real CPU has it, and JVMs use it.
#[rustfmt::skip]
const RVA22: CpuRow = CpuRow {
    model: "rva22u64",
    qemu_system: Some("rva22s64"),
    adds: &[
        "b", "zba", "zbb", "zbs", "zfhmin", "zic64b", "zicbom", "zicbop", "zicboz", "ziccamoa",
        "ziccif", "zicclsm", "ziccrse", "zihintpause", "zihpm", "za64rs", "za128rs", "zkt",
    ],
    shows: &["zba", "zbb", "zbs"],
    profile: profile("rv64gc_zba_zbb_zbs", "-Ctarget-feature=+zba,+zbb,+zbs", ["GORISCV64", "rva22u64"]),
    ..row("rva22", Arch::RISCV64, "rva22u64,zifencei=true")
};
#[rustfmt::skip]
const RVA23: CpuRow = CpuRow {
    model: "rva23u64",
    qemu_system: Some("rva23s64"),
    adds: &[
        "v", "zve32f", "zve32x", "zve64d", "zve64f", "zve64x", "zvl32b", "zvl64b", "zvl128b",
        "zvbb", "zvkb", "zvfhmin", "zvkt", "zawrs", "zcb", "zcmop", "zfa", "zicond",
        "zihintntl", "zimop", "supm",
    ],
    shows: &["v", "zcb", "zfa", "zfhmin", "zicond", "zvbb", "zvfhmin"],
    profile: profile(
        "rv64gcv_zicond_zfa_zfhmin_zcb_zba_zbb_zbs_zvbb_zvfhmin",
        "-Ctarget-feature=+v,+zicond,+zfa,+zfhmin,+zcb,+zba,+zbb,+zbs,+zvbb,+zvfhmin",
        ["GORISCV64", "rva23u64"],
    ),
    ..row("rva23", Arch::RISCV64, "rva23u64,zifencei=true")
};

/// Each architecture's baselines go from the oldest, which is the default, to the newest.
#[rustfmt::skip]
pub(super) const CPUS: &[CpuRow] = &[
    // QEMU's own model has three features of x86-64-v2.
    CpuRow {
        model: "qemu64",
        adds: &["x86-64"],
        // conda-forge's need SSE3.
        is_too_old_for_jdks: true,
        ..row("x86-64", Arch::X64, "qemu64,-pni,-cx16,-lahf-lm")
    },
    CpuRow {
        model: "qemu64 with x86-64-v2",
        adds: &["x86-64-v2"],
        shows: &["cx16", "lahf_lm", "popcnt", "sse4_1", "sse4_2", "ssse3"],
        profile: profile("x86-64-v2", "-Ctarget-cpu=x86-64-v2", ["GOAMD64", "v2"]),
        ..row("x86-64-v2", Arch::X64, "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt")
    },
    CpuRow {
        model: "qemu64 with x86-64-v3",
        adds: &["x86-64-v3"],
        shows: &["abm", "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "movbe"],
        profile: profile("x86-64-v3", "-Ctarget-cpu=x86-64-v3", ["GOAMD64", "v3"]),
        // Without it QEMU lets no kernel turn XSAVE on.
        qemu_system: Some("qemu64,+xsaveopt"),
        ..row("x86-64-v3", Arch::X64, X64_V3)
    },
    CpuRow {
        model: "qemu64 with x86-64-v3",
        beyond_qemu: Some("QEMU has no AVX-512"),
        adds: &["x86-64-v4"],
        shows: &["avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"],
        profile: profile("x86-64-v4", "-Ctarget-cpu=x86-64-v4", ["GOAMD64", "v4"]),
        ..row("x86-64-v4", Arch::X64, X64_V3)
    },

    row("armv8.0-a", Arch::ARM64, "cortex-a72"),
    ARMV8_2,
    ARMV9,
    CpuRow { shows: &["paca"], ..variant("pauth", &ARMV8_2, "neoverse-v1,sve=off") },
    variant("sve128", &ARMV9, "neoverse-n2"),
    CpuRow { shows: &["sve"], ..variant("sve256", &ARMV8_2, "neoverse-v1") },

    CpuRow {
        // With the names that newer tools give to its parts.
        adds: &[
            "i", "g", "m", "a", "f", "d", "c", "zicsr", "zifencei", "zicntr", "zmmul", "zaamo",
            "zalrsc", "zca", "zcd",
        ],
        ..row("rv64gc", Arch::RISCV64, "sifive-u54")
    },
    RVA22,
    RVA23,
    vector("rva22-v", &RVA22, 256, "rva22u64,zifencei=true,v=true,vlen=256"),
    // A tail is relied on only in a loop of several strips, so the short vectors are harsh too.
    CpuRow { in_sweep: true, ..vector("rva22-v128", &RVA22, 128, harsh!("rva22u64,v=true", 128)) },
    CpuRow { in_sweep: true, ..vector("rva23-v128", &RVA23, 128, harsh!("rva23u64", 128)) },
    vector("rva23-v256", &RVA23, 256, harsh!("rva23u64", 256)),
    CpuRow { in_sweep: true, ..vector("rva23-v1024", &RVA23, 1024, harsh!("rva23u64", 1024)) },

    // Debian 13 builds its libraries for these.
    row("power8", Arch::PPC64LE, "power8"),
    CpuRow { model: "z13", ..row("z13", Arch::S390X, "qemu") },
];
