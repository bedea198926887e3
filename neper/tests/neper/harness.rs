//! Starts ends of a test and reads what they print.

use std::fs::{self, File};
use std::io::Read;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::TempDir;
pub use tierone_harness::skip;

pub const NEPER: &str = env!("CARGO_BIN_EXE_neper");
pub const PROGRAMS: [&str; 5] = ["tcp_rr", "tcp_crr", "tcp_stream", "udp_rr", "udp_stream"];
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(90);
const PORTS: u16 = 8;

/// Whether a program is installed, and this machine lets it do what `flags` ask.
pub fn has_tool(name: &str, flags: &[&str]) -> bool {
    if tierone_harness::program(name).is_none() {
        return false;
    }
    let works = Command::new(name).args(flags).output().is_ok_and(|output| output.status.success());
    if !works {
        skip(&format!("`{name} {}` does not work here", flags.join(" ")));
    }
    works
}

/// Whether this kernel lets neper use io_uring.
pub fn has_io_uring() -> bool {
    let report = neper("tcp_rr --loopback --io-uring -l -1").finish();
    let refused = report.stderr.contains("cannot use --io-uring");
    if refused {
        skip(report.stderr.trim());
    }
    !refused
}

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(15));
    }
}

/// A program, a scratch folder to run it in, and ports of its own: control, then data.
pub struct Rig {
    pub program: &'static str,
    pub host: &'static str,
    pub control: u16,
    pub data: u16,
    pub folder: TempDir,
    #[expect(dead_code, reason = "held until the test ends")]
    pub claim: UnixListener,
}

impl Rig {
    pub fn new(program: &'static str) -> Rig {
        // Below the ephemeral range, and claimed by a name that other test processes see too.
        let claim = |first: u16| {
            let name =
                SocketAddr::from_abstract_name(format!("tierone-neper-test-{first}")).ok()?;
            let claim = UnixListener::bind_addr(&name).ok()?;
            let free = |port| {
                TcpListener::bind(("127.0.0.1", port)).is_ok()
                    && UdpSocket::bind(("127.0.0.1", port)).is_ok()
            };
            (first..first + PORTS).all(free).then_some((first, claim))
        };
        // The probe's own sockets live on in a child that another thread is just starting.
        let (control, claim) =
            starting(|| eventually("free ports", || claim(13_000 + PORTS * fastrand::u16(..800))));
        Rig {
            program,
            host: "127.0.0.1",
            control,
            data: control + 1,
            folder: tempfile::tempdir().unwrap(),
            claim,
        }
    }

    /// Starts `launcher` with this rig's address and the flags. `{}` in it is the program.
    pub fn launch(&self, launcher: &[&str], flags: &str) -> End {
        let mut command = Command::new(launcher[0].replace("{}", self.program));
        command.args(launcher[1..].iter().map(|word| word.replace("{}", self.program)));
        command.args(
            format!("-H {} -C {} -P {} {flags}", self.host, self.control, self.data)
                .split_whitespace(),
        );
        End::start(command, self.folder.path())
    }

    pub fn launch_server(&self, launcher: &[&str], flags: &str) -> End {
        let mut server = self.launch(launcher, flags);
        let listens = |line: &str| {
            line.contains(&format!(":{:04X} 0000", self.control)) && line.contains(" 0A ")
        };
        eventually("the server to listen", || {
            assert!(
                server.child.try_wait().unwrap().is_none(),
                "the server ended: {}",
                server.stderr()
            );
            let table = |name| {
                fs::read_to_string(format!("/proc/{}/net/{name}", server.child.id()))
                    .unwrap_or_default()
            };
            (table("tcp") + &table("tcp6")).lines().any(listens).then_some(())
        });
        server
    }

    pub fn server(&self, flags: &str) -> End {
        self.launch_server(&[NEPER, "{}"], flags)
    }

    pub fn client(&self, flags: &str) -> End {
        self.launch(&[NEPER, "{}", "-c"], flags)
    }

    /// Runs a test that must succeed. Returns the server's and the client's report.
    pub fn run(&self, server_flags: &str, client_flags: &str) -> (Report, Report) {
        let server = self.server(server_flags);
        let client = self.client(client_flags).succeeds();
        (server.succeeds(), client)
    }

    /// Starts a long test, and returns the server and the client once data has moved.
    pub fn under_way(&self, flags: &str) -> (End, End) {
        let flags =
            format!("{flags} -l 600 {}", if self.program == "tcp_crr" { "" } else { "-D 1ms" });
        let (server, client) =
            (self.server(&flags), self.client(&format!("{flags} --iostat-ms 30")));
        client.await_traffic();
        (server, client)
    }

    pub fn connect(&self, port: u16) -> TcpStream {
        patient(eventually("a listener", || TcpStream::connect((self.host, port)).ok()))
    }

    pub fn listen(&self, port: u16) -> TcpListener {
        TcpListener::bind((self.host, port)).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// A CSV file's column by name.
    pub fn column(&self, file: &str, name: &str) -> Vec<f64> {
        let text = self.read(file);
        let mut rows = text.lines().map(|line| line.split(',').map(str::trim).collect::<Vec<_>>());
        let header = rows.next().unwrap();
        let index = header.iter().position(|title| *title == name).unwrap();
        rows.inspect(|row| assert_eq!(row.len(), header.len()))
            .map(|row| row[index].parse().unwrap())
            .collect()
    }
}

fn starting<T>(action: impl FnOnce() -> T) -> T {
    static STARTING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = STARTING.lock();
    action()
}

pub fn patient(stream: TcpStream) -> TcpStream {
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub fn read_message(stream: &mut TcpStream) -> [u8; 72] {
    let mut bytes = [0; 72];
    stream.read_exact(&mut bytes).unwrap();
    bytes
}

/// Runs a command line that needs no ports of its own.
pub fn neper(arguments: &str) -> End {
    let mut command = Command::new(NEPER);
    command.args(arguments.split_whitespace());
    End::start(command, &std::env::temp_dir())
}

/// A running process, which is killed if its test ends first.
pub struct End {
    pub child: Child,
    output: TempDir,
}

impl End {
    pub fn start(mut command: Command, folder: &Path) -> End {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        command
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(file("stdout"))
            .stderr(file("stderr"));
        End { child: starting(|| command.spawn().unwrap()), output }
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.output.path().join("stdout")).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.output.path().join("stderr")).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Stops the process, and waits until all its threads have stopped or it has ended.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
        let either = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.child)), either).unwrap();
    }

    /// Waits until a client with `--iostat-ms` has shown three periods with traffic.
    pub fn await_traffic(&self) {
        let busy = |line: &&str| line.starts_with("t=") && !line.contains("TX:      0 ops");
        eventually("traffic", || (self.stdout().lines().filter(busy).count() >= 3).then_some(()));
    }

    pub fn finish(mut self) -> Report {
        let status = eventually("a process to end", || self.child.try_wait().unwrap());
        Report { status: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    #[track_caller]
    pub fn succeeds(self) -> Report {
        let report = self.finish();
        assert_eq!((report.status, &*report.stderr), (Some(0), ""), "{}", report.stdout);
        report
    }

    /// Expects status 1, no result, and one line that has all of `words`.
    #[track_caller]
    pub fn fails(self, words: &[&str]) -> Report {
        let report = self.finish();
        assert!(report.status == Some(1) && report.stderr.lines().count() == 1, "{report:?}");
        assert!(
            words.iter().all(|word| report.stderr.contains(word)),
            "{words:?} not in {}",
            report.stderr
        );
        assert!(!report.stdout.contains("throughput="), "{report:?}");
        report
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Report {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Report {
    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.stdout.lines().map(|line| match line.split('=').collect::<Vec<_>>()[..] {
            [key, value] => (key, value),
            _ => panic!("not exactly one `=` in {line}"),
        })
    }

    pub fn keys(&self) -> Vec<&str> {
        self.pairs().map(|(key, _)| key).collect()
    }

    #[track_caller]
    pub fn text(&self, key: &str) -> &str {
        let Some((_, value)) = self.pairs().find(|(name, _)| *name == key) else {
            panic!("no {key} in {self:?}")
        };
        value
    }

    #[track_caller]
    pub fn number(&self, key: &str) -> f64 {
        self.text(key).parse().unwrap()
    }
}
