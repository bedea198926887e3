//! The board is this machine, behind a real sshd on loopback.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use crate::baseline::{TOO_NEW, executing, has_avx2};
use crate::checks::{FLOOD_AND_KILL, assert_capped, with_script};
use crate::support::{NATIVE, Project, Run, finish, is_alive, program, wait_until};

type Connection = (TcpStream, Child);

/// Starts an sshd for each connection, as inetd would, so that no port is raced for.
pub struct Board {
    dir: PathBuf,
    port: u16,
    /// The connections so far. Absent once the board is unplugged.
    connections: Arc<Mutex<Option<Vec<Connection>>>>,
}

impl Board {
    pub fn beside(project: &Project) -> Option<Board> {
        let (sshd, ssh) = (program("sshd")?, program("ssh")?);
        let dir = project.scratch.path().join("board");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let at = dir.display();
        let server = format!(
            "HostKey {at}/host\nAuthorizedKeysFile {at}/user.pub\nStrictModes no\nUsePAM no\n\
             PasswordAuthentication no\nSetEnv XDG_CACHE_HOME={at}/cache HOME={at}\n"
        );
        let client = format!(
            "Host *\nHostName 127.0.0.1\nPort {port}\nIdentityFile {at}/user\nIdentitiesOnly yes\n\
             IdentityAgent none\nUserKnownHostsFile {at}/known\nStrictHostKeyChecking accept-new\nLogLevel ERROR\n"
        );
        project
            .write("../board/sshd_config", &server)
            .write("../board/ssh_config", &client)
            .write("../board/bin/ssh", &format!("#!/bin/sh\nexec {} -F {at}/ssh_config \"$@\"\n", ssh.display()))
            .shell("cd ../board && for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
            .succeeds();

        // As root, sshd wants /run/sshd, which a mount namespace supplies without touching /run.
        let is_root = dir.metadata().unwrap().uid() == 0;
        let mut start = format!("{} -i -f {at}/sshd_config -E {at}/log", sshd.display());
        if is_root && !fs::exists("/run/sshd").unwrap() {
            start = format!(
                "unshare -m sh -c 'mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec {start}'"
            );
        }
        let connections = Arc::new(Mutex::new(Some(Vec::new())));
        let shared = Arc::clone(&connections);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(open) = &mut *shared.lock().unwrap() else {
                    return;
                };
                let end = || OwnedFd::from(stream.try_clone().unwrap());
                let sshd = Command::new("sh")
                    .args(["-c", &format!("exec {start}")])
                    .stdin(end())
                    .stdout(end())
                    .spawn();
                open.push((stream, sshd.unwrap()));
            }
        });
        Some(Board { dir, port, connections })
    }

    fn command(&self, project: &Project, arguments: &str) -> Command {
        let mut command = project.command(arguments);
        command
            .env("PATH", format!("{}/bin:{}", self.dir.display(), std::env::var("PATH").unwrap()));
        command
    }

    pub fn release(&self, project: &Project, runners: &str) -> Run {
        finish(&mut self.command(project, &format!("release --target {NATIVE} --runner {runners}")))
    }

    /// The inodes in one of Tierone's folders on the board.
    fn inodes(&self, folder: &str) -> Vec<u64> {
        let entries = fs::read_dir(self.dir.join("cache/tierone/board").join(folder)).unwrap();
        entries.flatten().filter_map(|entry| Some(entry.metadata().ok()?.ino())).collect()
    }

    fn unplug(&self) {
        let open = self.connections.lock().unwrap().take();
        for (stream, mut sshd) in open.into_iter().flatten() {
            let _ = stream.shutdown(std::net::Shutdown::Both);
            sshd.wait().unwrap();
        }
        // Wakes the listener, which then closes.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.unplug();
    }
}

#[test]
fn a_board_gets_only_what_changed_and_keeps_no_job() {
    let project = with_script(
        "test -n \"$SSH_CONNECTION\" && bin/tool && printf '<%s>' \"$2\"",
        "expect = \"<$(id) '>\"",
    );
    project.replace("matrix.toml", "\"]\nexpect", "\", \"$(id) '\"]\nexpect");
    let Some(board) = Board::beside(&project) else {
        return;
    };
    board.release(&project, "ssh:my-board").succeeds();
    let check = &project.manifest()["checks"][0];
    assert_eq!((&check["runner"], &check["outcome"]), (&"ssh".into(), &"passed".into()));
    assert_eq!(check["kernel"], project.shell("uname -r").stdout.trim());
    assert!(!project.read("dist/manifest.json").contains("my-board"));
    let before = board.inodes("files");

    project.append("tool/script", "# changed\n");
    board.release(&project, "ssh:my-board").succeeds();
    let mut after = board.inodes("files");
    after.retain(|inode| !before.contains(inode));
    assert_eq!(after.len(), 1);
    assert!(board.inodes("jobs").is_empty());
    finish(&mut board.command(&project, "doctor --machine --runner ssh:my-board"))
        .succeeds()
        .says("ssh:my-board:\n  CPU");

    board.unplug();
    assert_eq!(board.release(&project, "ssh:my-board").succeeds().steps_done(), [""; 0]);
}

#[test]
fn a_board_with_another_cpu_runs_nothing() {
    let project = Project::tool();
    let Some(board) = Board::beside(&project) else {
        return;
    };
    finish(&mut board.command(&project, "release --target riscv64-gnu --runner ssh:board"))
        .succeeds()
        .says("not riscv64");
    assert_eq!(project.manifest()["checks"][0]["outcome"], "skipped");
}

#[test]
fn a_pass_on_a_newer_board_does_not_cover_the_baseline() {
    let project = executing(Project::tool(), TOO_NEW);
    let Some(board) = Board::beside(&project).filter(|_| has_avx2()) else {
        return;
    };
    board.release(&project, "ssh:board").exits(1).says("tool@baseline failed");
    assert_eq!(project.manifest()["checks"][0]["outcome"], "passed");
}

#[test]
fn a_board_gets_only_the_builds_that_it_can_run() {
    let project = Project::tool();
    let Some(board) = Board::beside(&project).filter(|_| has_avx2()) else {
        return;
    };
    project.replace("matrix.toml", "files =", "profiles = [\"x86-64-v2\", \"x86-64-v3\"]\nfiles =");
    project.shell("sed 's/ avx2//' /proc/cpuinfo >../cpuinfo").succeeds();
    let (older, config) = (project.scratch.path().join("cpuinfo"), "../board/sshd_config");
    let inside = format!("mount --bind {} /proc/cpuinfo && exec sh -c \"$0\"", older.display());
    project.append(
        config,
        &format!("ForceCommand unshare -rm sh -c '{inside}' \"$SSH_ORIGINAL_COMMAND\"\n"),
    );
    board.release(&project, "ssh:board").succeeds();
    let manifest = project.manifest();
    let runners = manifest["checks"].as_array().unwrap().iter().map(|it| &it["runner"]);
    assert_eq!(Vec::from_iter(runners), ["ssh", "ssh", "qemu-user"]);
}

#[test]
fn a_boards_log_is_capped_and_kill_0_spares_its_job() {
    let project = with_script(FLOOD_AND_KILL, "expect = \"needle\"");
    let Some(board) = Board::beside(&project) else {
        return;
    };
    board.release(&project, "ssh:board").succeeds();
    assert!(!is_alive(&assert_capped(&project, NATIVE, "script")));
}

const DAEMON_THEN_HANG: &str =
    "trap '' TERM; setsid sh -c 'sleep 300 & echo $! > \"$0/pid\"' \"$1\"; sleep 300";

#[test]
fn the_board_enforces_the_time_limit_on_the_whole_family() {
    let project = with_script(DAEMON_THEN_HANG, "timeout = 3");
    let Some(board) = Board::beside(&project) else {
        return;
    };
    board.release(&project, "ssh:board").exits(1).says("timed out after 3 s");
    assert!(!is_alive(&project.read("pid")));
    assert!(board.inodes("jobs").is_empty());
}

#[test]
fn a_board_that_vanishes_is_no_failed_product_and_cleans_up_alone() {
    let project = with_script(DAEMON_THEN_HANG, "");
    let Some(board) = Board::beside(&project) else {
        return;
    };
    let mut release =
        board.command(&project, &format!("release --target {NATIVE} --runner ssh:board"));
    let release = release.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the check runs", || fs::read(project.path("pid")).is_ok_and(|pid| !pid.is_empty()));
    board.unplug();
    Run::from(release.wait_with_output().unwrap())
        .exits(1)
        .says("the board vanished")
        .says("runner FAILED");
    assert_eq!(project.manifest()["checks"][0]["outcome"], "skipped");
    wait_until("the board has cleaned up", || {
        !is_alive(&project.read("pid")) && board.inodes("jobs").is_empty()
    });

    project.write("tool/script", "#!/bin/sh\n");
    board.release(&project, "ssh:board").exits(1).says("the board cannot be reached");
    board.release(&project, "ssh:board,native").succeeds().says("ran on native");
}

#[test]
fn a_benchmark_is_timed_on_the_board_and_never_counted_in_its_place() {
    let project = crate::benchmarks::measured("run = [\"bin/tool\", \"20\"]\nwarmup = 0");
    let Some(board) = Board::beside(&project) else { return };
    let bench = format!("bench --target {NATIVE} --runner ssh:board --save board.json");
    finish(&mut board.command(&project, &bench)).succeeds();
    let time = &crate::benchmarks::results(&project, "board.json")[0];
    assert_eq!((&time["runner"], &time["metric"]), (&"ssh".into(), &"time".into()));
    assert!(time["value"].as_f64().unwrap() >= 0.02 && time["machine"]["cores"].as_u64() > Some(0));
    board.unplug();
    finish(&mut board.command(&project, &bench)).exits(1).says("cannot be reached");
}
