//! Runs jobs on a real kernel under qemu-system, one after another on a single boot.
//!
//! The guest has no network. It reads the tool cache and shares one folder over 9p, and a line
//! on a virtio port starts each job. The job's output comes back on that port, and then a mark that
//! the line gave. The guest's side is `runners/vm/init`.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use model::{Arch, Cpu, Tool};
use sys::archive::Entry;
use sys::process::{self, CappedLog, Supervised, quote};
use sys::{digest, env, files};
use tools::Tools;
use tools::rootfs::Rootfs;
use tools::tool::target_packages;
use tools::tool::vm::KERNEL;

use super::parcel::{JOB_SCRIPT, Parcel};
use crate::job::{Breakdown, Finished, Job};
use crate::machine::{Machine, PROBE};

const INIT: &str = include_str!("../scripts/init");
const SUITE_PACKAGES: [&str; 8] =
    ["bash", "coreutils", "diffutils", "findutils", "grep", "make", "mawk", "sed"];
const LONGEST_BOOT: Duration = Duration::from_secs(600);
/// What the guest gets for its own work, on top of a job's time limit.
const PATIENCE: Duration = Duration::from_secs(60);
const NO_LIMIT: u64 = 1_000_000_000;

pub struct Vm {
    pub machine: Machine,
    qemu: duct::Handle,
    requests: io::PipeWriter,
    replies: Receiver<Vec<u8>>,
    dir: TempDir,
    jobs: usize,
    is_counting: bool,
}

impl Vm {
    pub fn boot(tools: &Tools, cpu: Cpu) -> Result<Vm> {
        Vm::start(tools, cpu, None)
    }

    /// Boots with one CPU whose clock is its count of instructions, so that the host's load has no
    /// say in what the guest does. `plugin` is the value of `-plugin`. While idle it keeps a core busy.
    pub(crate) fn boot_counting(tools: &Tools, cpu: Cpu, plugin: &str) -> Result<Vm> {
        Vm::start(tools, cpu, Some(plugin))
    }

    /// Where the plugin writes.
    pub(crate) fn folder(&self) -> &Path {
        self.dir.path()
    }

    fn start(tools: &Tools, cpu: Cpu, plugin: Option<&str>) -> Result<Vm> {
        let dir = tempfile::Builder::new().prefix("tierone-vm-").tempdir()?;
        fs::create_dir_all(dir.path().join("share"))?;
        files::write(&dir.path().join("initramfs"), initramfs(tools, cpu.row().arch)?)?;
        let ((input, requests), (mut port, output)) = (io::pipe()?, io::pipe()?);
        let qemu = Supervised::from(&qemu(tools, cpu, plugin, dir.path())?)
            .expression
            .stdin_file(input)
            .stdout_file(output)
            .stderr_file(process::open_log(&dir.path().join("console"))?)
            .start()
            .context("cannot start qemu-system")?;
        // Bounded, so that a guest that prints faster than we log has to wait.
        let (sender, replies) = mpsc::sync_channel(16);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(count @ 1..) = port.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });

        let (machine, is_counting) = (Machine::default(), plugin.is_some());
        let mut vm = Vm { machine, qemu, requests, replies, dir, jobs: 0, is_counting };
        vm.wait("ready", LONGEST_BOOT, "while booting", |_| Ok(()))?;
        vm.machine = Machine::parse(&fs::read_to_string(vm.shared("facts"))?);
        vm.machine.cpu = cpu.row().model.to_owned();
        vm.machine.emulated = true;
        Ok(vm)
    }

    pub fn run(&mut self, tools: &Tools, job: &Job) -> Result<Finished> {
        let parcel = Parcel::of(job, true, |version| {
            Ok(tools.get(Tool::Jvm(job.target.arch, version))?.path)
        })?;
        self.jobs += 1;
        let name = format!("{:04}", self.jobs);
        let folder = self.shared(&name);
        for (place, entry) in &parcel.files {
            match entry {
                Entry::File { source, .. } => files::copy(source, &folder.join(place))?,
                Entry::Link(destination) => files::symlink(destination, &folder.join(place))?,
            }
        }
        files::write(&folder.join("command.sh"), userland(tools, job)? + &parcel.script)?;
        files::write(&folder.join("unpack.sh"), "")?;
        files::write(&self.shared("verdict"), "")?;

        // The folder's name is random, so no output holds this.
        let mark = digest::of_bytes(folder.as_os_str().as_encoded_bytes());
        let mut log = CappedLog::open(&job.log, job.expect)?;
        // A counting guest's clock leaps while it waits for the host, which alone keeps the limit then.
        let limit = if self.is_counting { NO_LIMIT } else { job.time_limit.as_secs() };
        // If the VM is gone, waiting says so.
        let _ = self.requests.write_all(format!("{name} {limit} {mark}\n").as_bytes());
        let waited =
            self.wait(&mark, job.time_limit + PATIENCE, "during the check", |bytes| log.add(bytes));
        let printed_expected = log.finish()?;
        waited?;
        let verdict = fs::read_to_string(self.shared("verdict")).unwrap_or_default();
        let finished = parcel.finished(&verdict, "in the VM", printed_expected);
        Ok(finished.ok_or_else(|| self.breakdown("the VM gave no verdict".to_owned()))?)
    }

    fn shared(&self, name: &str) -> PathBuf {
        self.dir.path().join("share").join(name)
    }

    /// Waits for the guest to print `mark` and a line break, and gives `output` all before that.
    fn wait(
        &self,
        mark: &str,
        limit: Duration,
        when: &str,
        mut output: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (end, started) = (format!("{mark}\n"), Instant::now());
        let mut held = Vec::new();
        let error = loop {
            let left = limit.checked_sub(started.elapsed()).ok_or(RecvTimeoutError::Timeout);
            match left.and_then(|left| self.replies.recv_timeout(left)) {
                Ok(bytes) => held.extend(bytes),
                Err(error) => break error,
            }
            if let Some(last) = held.strip_suffix(end.as_bytes()) {
                return output(last);
            }
            // The rest may be the start of the mark.
            output(held.drain(..held.len().saturating_sub(end.len())).as_slice())?;
        };
        output(&held)?;
        let reason = match error {
            RecvTimeoutError::Timeout => {
                format!("the VM gave no answer for {} s {when}", limit.as_secs())
            }
            RecvTimeoutError::Disconnected => format!("the VM stopped {when}"),
        };
        Err(self.breakdown(reason).into())
    }

    fn breakdown(&self, reason: String) -> Breakdown {
        let mut lines = process::last_lines(&self.dir.path().join("console"), 25);
        lines.extend(process::last_lines(&self.shared("verdict"), 5));
        let console: String = lines.iter().map(|line| format!("\n  | {line}")).collect();
        Breakdown {
            blames_job: self.jobs > 0,
            reason,
            details: format!("  the VM's console:{console}"),
        }
    }
}

impl Drop for Vm {
    /// The guest holds nothing worth a shutdown. Our child is the supervisor, which ends with QEMU.
    fn drop(&mut self) {
        let written = fs::read_to_string(self.dir.path().join("pid")).unwrap_or_default();
        if let Some(qemu) = written.trim().parse().ok().and_then(Pid::from_raw)
            && matches!(self.qemu.try_wait(), Ok(None))
            && kill_process(qemu, Signal::KILL).is_ok()
        {
            let _ = self.qemu.wait();
        }
    }
}

/// Commands that give the guest its `/usr`. Suites are written for more than BusyBox.
fn userland(tools: &Tools, job: &Job) -> Result<String> {
    let (arch, packages) = (job.target.arch, SUITE_PACKAGES.map(str::to_owned));
    let root = match job.tree {
        Some(_) => target_packages::get(&tools.shelf, arch, &packages)?.path,
        None => tools.get(Tool::Sysroot(arch))?.path,
    };
    let usr = quote(root.join("usr"));
    Ok(format!(
        "ln -sfn {usr} /usr\n{}",
        job.tree.map_or("", |_| "ln -sf /usr/bin/bash /bin\nPATH=/usr/bin:/bin\n")
    ))
}

fn qemu(tools: &Tools, cpu: Cpu, plugin: Option<&str>, dir: &Path) -> Result<Command> {
    let (arch, model) = (cpu.row().arch, cpu.in_vm());
    let board = &arch.row().vm;
    let (cores, more_arguments) =
        if plugin.is_some() { ("1", " nokaslr norandmaps") } else { ("2", "") };
    let root = Rootfs { dir: tools.get(Tool::QemuSystem(arch))?.path };
    let loader = root.own_loader(Arch::host().context("QEMU cannot run on this CPU")?);
    let mut command = Command::new(&loader[0]);
    command
        .args(&loader[1..])
        .arg(root.path(&format!("usr/bin/qemu-system-{}", arch.row().machine)))
        .current_dir(dir)
        .args(["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"])
        .args(["-machine", board.board, "-cpu", &model, "-smp", cores, "-m", "2G"])
        .args(
            ["qemu", "seabios"]
                .map(|it| ["-L".into(), root.path("usr/share").join(it)])
                .as_flattened(),
        )
        .args(["-pidfile", "pid", "-initrd", "initramfs", "-kernel"])
        .arg(kernel_folder(tools, arch)?.join(KERNEL))
        .args(["-append", &format!("{} quiet panic=-1{more_arguments}", board.kernel_arguments)])
        .args(["-chardev", "file,id=console,path=console,append=on", "-serial", "chardev:console"])
        .args(["-chardev", "stdio,id=control,signal=off", "-device", "virtio-serial"])
        .args(["-device", "virtserialport,chardev=control"])
        .args(["-virtfs", "local,path=share,mount_tag=share,security_model=none", "-virtfs"])
        .arg(format!(
            "local,path={},mount_tag=tools,security_model=none,readonly=on,multidevs=remap",
            tools.shelf.cache.root().to_string_lossy().replace(',', ",,")
        ));
    if let Some(plugin) = plugin {
        command.args(["-icount", "shift=0,sleep=off", "-seed", "1", "-plugin", plugin]);
    }
    if let Some(firmware) = board.firmware {
        command.arg("-bios").arg(root.path(firmware));
    }
    Ok(command)
}

/// It holds the kernel and `modules/`.
fn kernel_folder(tools: &Tools, arch: Arch) -> Result<PathBuf> {
    let variable = format!("TIERONE_VM_KERNEL_{}", arch.row().id.to_uppercase());
    let Some(given) = env::path(&variable) else { return Ok(tools.get(Tool::Kernel(arch))?.path) };
    ensure!(
        given.join(KERNEL).is_file(),
        "{variable} names {}, which holds no file `{KERNEL}`",
        given.display()
    );
    Ok(std::path::absolute(given)?)
}

fn initramfs(tools: &Tools, arch: Arch) -> Result<Vec<u8>> {
    const FOLDER: u32 = 0o040_755;
    const PROGRAM: u32 = 0o100_755;
    let busybox = tools.get(Tool::Kernel(arch))?.path.join("usr/bin/busybox");
    let kernel = kernel_folder(tools, arch)?;
    let settings = format!(
        "now={} tools={} sysroot={}\n",
        UNIX_EPOCH.elapsed()?.as_secs(),
        quote(tools.shelf.cache.root()),
        quote(tools.get(Tool::Sysroot(arch))?.path)
    );
    let mut cpio = Vec::new();
    for folder in ["bin", "modules"] {
        append(&mut cpio, folder, FOLDER, &[]);
    }
    let scripts =
        [("init", INIT), ("probe.sh", PROBE), ("job.sh", JOB_SCRIPT), ("settings", &settings)];
    for (name, text) in scripts {
        append(&mut cpio, name, PROGRAM, text.as_bytes());
    }
    append(&mut cpio, "bin/busybox", PROGRAM, &fs::read(busybox)?);
    for module in files::names_in(&kernel.join("modules")) {
        let module = Path::new("modules").join(module);
        append(&mut cpio, &module.to_string_lossy(), PROGRAM, &fs::read(kernel.join(&module))?);
    }
    append(&mut cpio, "TRAILER!!!", 0, &[]);
    Ok(cpio)
}

/// Adds an entry in cpio's `newc` format, with one link and every other field zero.
fn append(cpio: &mut Vec<u8>, name: &str, mode: u32, content: &[u8]) {
    let fields = [0, mode as usize, 0, 0, 1, 0, content.len(), 0, 0, 0, 0, name.len() + 1, 0];
    let fields: String = fields.iter().map(|field| format!("{field:08x}")).collect();
    for part in [format!("070701{fields}{name}\0").as_bytes(), content] {
        cpio.extend(part);
        cpio.resize(cpio.len().next_multiple_of(4), 0);
    }
}
