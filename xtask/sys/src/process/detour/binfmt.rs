//! A binfmt_misc table in a user namespace, which Linux 6.7 and later keep apart from the host's.
//!
//! Older kernels refuse the mount, so the host's table is out of reach either way.

use std::ffi::CString;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::ptr;

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use rustix::process::{getegid, geteuid};

use super::order::Machine;
use super::{host, stub};
use crate::files;

/// The first bytes of an ELF header, and their mask: any ABI, and a program that is
/// position-independent or not.
fn pattern(Machine { number, is_big_endian }: Machine) -> [Vec<u8>; 2] {
    let half = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
    let start = [0x7f, b'E', b'L', b'F', 2, 1 + u8::from(is_big_endian), 1];
    [(start, [2, number]), ([0xff; 7], [0xfffe, 0xffff])]
        .map(|(start, rest)| [&start[..], &[0; 9], rest.map(half).as_flattened()].concat())
}

pub fn register(machine: Machine, words: &[PathBuf], dir: &Path) -> Result<()> {
    let (launcher, table) = (dir.join("launcher"), dir.join("binfmt"));
    let program = stub::program(host::host()?, words);
    files::write_with(&launcher, 0o755, |file| Ok(file.write_all(&program)?))?;
    fs::create_dir_all(&table)?;

    // Only the namespace's root may write to the table.
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    match user {
        0 => enter_with_every_id()?,
        _ => enter(libc::CLONE_NEWNS, &format!("0 {user} 1"), &format!("0 {group} 1"))?,
    }
    mount(&table).context("cannot mount a private binfmt_misc, which takes Linux 6.7")?;
    // By its descriptor, as a rule cannot hold every path. `F` opens it at once.
    let launcher = fs::File::open(launcher)?;
    let escaped = |bytes: &[u8]| String::from_iter(bytes.iter().map(|it| format!("\\x{it:02x}")));
    let [magic, mask] = pattern(machine).map(|bytes| escaped(&bytes));
    let rule = format!(":tierone:M::{magic}:{mask}:/proc/self/fd/{}:PF", launcher.as_raw_fd());
    fs::write(table.join("register"), rule)?;
    // A namespace inherits its parent's table, and in this one the user is themselves again.
    if user != 0 {
        enter(0, &format!("{user} 0 1"), &format!("{group} 0 1"))?;
    }
    Ok(())
}

fn enter(others: i32, users: &str, groups: &str) -> Result<()> {
    unshare(others)?;
    let maps = [("setgroups", "deny"), ("uid_map", users), ("gid_map", groups)];
    let write = |(name, text)| fs::write(Path::new("/proc/self").join(name), text);
    maps.into_iter().try_for_each(write).context("user namespaces are restricted")
}

/// Root keeps its power over other users' files. Only a process outside can grant that.
fn enter_with_every_id() -> Result<()> {
    let unchanged = |name: &str| -> Result<String> {
        let ranges = fs::read_to_string(Path::new("/proc/self").join(name))?;
        let words = Vec::from_iter(ranges.split_whitespace());
        Ok(words
            .as_chunks()
            .0
            .iter()
            .map(|[id, _, count]| format!("{id} {id} {count}\n"))
            .collect())
    };
    let script =
        r#"read _ && printf %s "$0" >/proc/$PPID/uid_map && printf %s "$1" >/proc/$PPID/gid_map"#;
    let mut outside = Command::new("/bin/sh")
        .args(["-c", script, &unchanged("uid_map")?, &unchanged("gid_map")?])
        .env_clear()
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let entered = unshare(libc::CLONE_NEWNS);
    if let (Ok(()), Some(mut input)) = (&entered, outside.stdin.take()) {
        input.write_all(b"\n")?;
    }
    let status = outside.wait()?;
    entered?;
    ensure!(status.success(), "user namespaces are restricted");
    Ok(())
}

fn unshare(others: i32) -> Result<()> {
    // SAFETY: it takes no pointer, and these namespaces leave memory and descriptors as they are.
    let result = unsafe { libc::unshare(libc::CLONE_NEWUSER | others) };
    ensure!(result == 0, "cannot make a user namespace: {}", io::Error::last_os_error());
    Ok(())
}

fn mount(dir: &Path) -> Result<()> {
    let (dir, kind) = (CString::new(dir.as_os_str().as_encoded_bytes())?, c"binfmt_misc".as_ptr());
    // SAFETY: the strings end with a zero and outlive the call, and the options may be null.
    let result = unsafe { libc::mount(kind, dir.as_ptr(), kind, 0, ptr::null()) };
    ensure!(result == 0, io::Error::last_os_error());
    Ok(())
}
