//! `uname` and `arch` that name the target, for the front of `PATH`.

use std::path::Path;

use anyhow::Result;

use model::Arch;
use sys::{files, process};

pub fn write(dir: &Path, arch: Arch) -> Result<()> {
    let machine = arch.row().machine;
    files::write_script(&dir.join("arch"), &format!("#!/bin/sh\necho {machine}\n"))?;
    let Some(real) = process::which("uname") else { return Ok(()) };
    let script = format!(
        "#!/bin/sh\nreal={} host={} target={machine}\n{}",
        process::quote(std::path::absolute(real)?),
        std::env::consts::ARCH,
        include_str!("uname.sh")
    );
    files::write_script(&dir.join("uname"), &script)
}
