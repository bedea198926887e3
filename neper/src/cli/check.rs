//! Turns flags into settings, and refuses those that contradict each other.
//!
//! The flag table has bounded every number, so the casts here lose nothing.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::Given;
use super::flags::MAX_DATAGRAM;
use crate::os::clock::{MILLISECOND, SECOND};
use crate::program::Program;
use crate::settings::{
    Addresses, Family, Length, Pinning, Repeats, Reporting, Settings, SocketOptions, Traffic,
};
use crate::stats::LEAST_RUNS;
use crate::units::Scale;

const SOMAXCONN: &str = "/proc/sys/net/core/somaxconn";

pub fn settings(program: Program, given: &Given) -> Result<Settings> {
    for (one, other) in
        [("logtostderr", "nolog"), ("rx-zerocopy", "skip-rx-copy"), ("client", "persist")]
    {
        ensure!(!(given.on(one) && given.on(other)), "--{one} and --{other} exclude each other");
    }
    for (one, others) in [
        ("io-uring", &["nonblocking", "busy-poll", "async-connect", "tcp-fastopen"][..]),
        ("rate", &["delay", "noburst"]),
    ] {
        for other in others.iter().filter(|_| !given.is_default(one)) {
            ensure!(given.is_default(other), "--{one} and --{other} exclude each other");
        }
    }
    let length = given.number("test-length");
    ensure!(
        length != 0,
        "--test-length must be seconds, or a negative number of transactions, not 0"
    );
    let settings = Settings {
        program,
        client: given.on("client"),
        magic: given.number("magic") as u32,
        threads: given.number("num-threads") as usize,
        flows: given.number("num-flows") as usize,
        clients: given.number("num-clients") as usize,
        max_events: given.number("maxevents") as usize,
        pinning: match (given.on("pin-cpu"), given.on("pin-numa")) {
            (true, _) => Pinning::Cpu,
            (false, true) => Pinning::Node,
            (false, false) => Pinning::None,
        },
        nonblocking: given.on("nonblocking"),
        io_uring: given.on("io-uring"),
        repeats: repeats(given)?,
        persist: given.on("persist"),
        loopback: given.on("loopback"),
        own_server: None,
        dry_run: given.on("dry-run"),
        length: if length > 0 {
            Length::Seconds(length as u64)
        } else {
            Length::Transactions(-length as u64)
        },
        wait_start: (given.number("wait-start") as u64).saturating_mul(SECOND),
        warmup: given.number("warmup") as u64,
        suicide: given.number("suicide-length") as u64 * SECOND,
        connect_timeout: given.number("connect-timeout") as u64,
        peer_timeout: given.number("peer-timeout") as u64,
        addresses: addresses(given)?,
        socket: socket_options(given),
        traffic: traffic(program, given),
        reporting: reporting(given)?,
    };
    ensure!(settings.peer_timeout >= SECOND, "--peer-timeout must be at least 1 second");
    check_traffic(&settings)?;
    check_counted_stream(&settings)?;
    if settings.client { check_client(&settings) } else { check_server(&settings) }?;
    Ok(settings)
}

fn repeats(given: &Given) -> Result<Option<Repeats>> {
    /// For a `--precision` without `--repeat`.
    const USUAL_MOST: usize = 30;
    let precision = Some(given.number("precision") as f64 / 1e6).filter(|&share| share > 0.0);
    let most = match (given.number("repeat") as usize, precision) {
        (0, None) => return Ok(None),
        (0, Some(_)) => USUAL_MOST,
        (most, _) => most,
    };
    ensure!(most >= 2, "--repeat must be at least 2, as one run has no interval");
    ensure!(
        precision.is_none() || most >= LEAST_RUNS,
        "--precision needs a --repeat of at least {LEAST_RUNS}"
    );
    Ok(Some(Repeats { most, precision }))
}

fn addresses(given: &Given) -> Result<Addresses> {
    let local_hosts = given.text("local-hosts").unwrap_or_default().split(',').map(str::trim);
    let addresses = Addresses {
        family: match (given.on("ipv4"), given.on("ipv6")) {
            (true, false) => Family::V4,
            (false, true) => Family::V6,
            _ => Family::Any,
        },
        host: given.text("host").map(str::to_owned),
        local_hosts: local_hosts.filter(|host| !host.is_empty()).map(str::to_owned).collect(),
        control_port: port(given, "control-port")?,
        port: port(given, "port")?,
        ports: given.number("num-ports").max(1) as u16,
        source_port: given.number("source-port").try_into().ok(),
        backlog: given.number("listen-backlog") as i32,
    };
    ensure!(
        addresses.port.checked_add(addresses.ports - 1).is_some(),
        "--port and --num-ports reach past port 65535"
    );
    Ok(addresses)
}

fn port(given: &Given, flag: &str) -> Result<u16> {
    let text = given.text(flag).unwrap_or_default().trim();
    let number =
        text.parse().ok().or_else(|| service(&fs::read_to_string("/etc/services").ok()?, text));
    number.filter(|&port| port != 0).with_context(|| {
        format!(
            "bad value `{text}` for --{flag}: expected 1 to 65535, or a name from /etc/services"
        )
    })
}

fn service(services: &str, wanted: &str) -> Option<u16> {
    services.lines().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let (name, port) = (words.next()?, words.next()?.split('/').next()?);
        (name == wanted || words.any(|alias| alias == wanted)).then(|| port.parse().ok())?
    })
}

fn socket_options(given: &Given) -> SocketOptions {
    SocketOptions {
        debug: given.on("debug"),
        freebind: given.on("freebind"),
        reuse_address: given.on("reuseaddr"),
        time_wait: given.on("time-wait"),
        async_connect: given.on("async-connect"),
        fast_open: given.on("tcp-fastopen"),
        no_delay: given.on("no-delay"),
        congestion_control: given.text("congestion-control").map(str::to_owned),
        pacing_rate: given.number("max-pacing-rate") as u64,
        mark: given.number("mark") as u32,
        tx_delay_us: given.number("tcp-tx-delay") as u32,
        send_buffer: given.number("sndbuf") as u32,
        receive_buffer: given.number("rcvbuf") as u32,
        busy_poll_us: given.number("busy-poll") as u32,
    }
}

fn traffic(program: Program, given: &Given) -> Traffic {
    let (reads, writes) = match program {
        Program::UdpStream => (!given.on("client"), given.on("client")),
        _ => (given.on("enable-read"), given.on("enable-write")),
    };
    Traffic {
        request_size: given.number("request-size") as usize,
        response_size: given.number("response-size") as usize,
        buffer_size: given.number("buffer-size") as usize,
        delay: given.number("delay") as u64,
        request_gap: given.number("noburst") as u64,
        rate: given.number("rate") as u64,
        loss_timeout: given.number("loss-timeout") as u64,
        reads,
        writes,
        split: given.on("split-bidir") && reads && writes,
        cork: !given.on("no-cork"),
        edge_triggered: given.on("edge-trigger"),
        skip_rx_copy: given.on("skip-rx-copy"),
        rx_zerocopy: given.on("rx-zerocopy"),
        tx_zerocopy: given.on("zerocopy"),
        batch: given.number("batch").max(1) as usize,
        gso_segments: given.number("gso").max(1) as usize,
        gro: given.on("gro"),
    }
}

fn reporting(given: &Given) -> Result<Reporting> {
    let unit = given.text("throughput-opt").unwrap_or("Mb");
    let reporting = Reporting {
        interval: given.number("interval") as u64,
        percentiles: given.percentiles(),
        scale: Scale::named(unit).with_context(|| {
            format!(
                "bad value `{unit}` for --throughput-opt: use one such as Mb, Gb, MB, MiB or auto-b"
            )
        })?,
        samples_file: given.text("all-samples").map(Into::into),
        rtt_file: given.text("log-rtt").map(Into::into),
        rtts_per_flow: given.number("logrtt-entries-per-flow") as u32,
        machine_stime: given.on("stime-use-proc"),
        iostat_period: (given.number("iostat-ms") as u64).saturating_mul(MILLISECOND),
        verbose: given.on("logtostderr"),
        json: given.on("json"),
        live: given.on("live"),
        cpu_cost: given.on("cpu-cost"),
        tcp_info: given.on("tcp-info"),
        loss_stats: given.on("loss-stats"),
    };
    ensure!(reporting.interval > 0, "--interval must be positive");
    ensure!(
        reporting.rtt_file.is_none() || reporting.rtts_per_flow > 0,
        "--logrtt-entries-per-flow must be positive"
    );
    ensure!(
        !reporting.json || reporting.iostat_period == 0,
        "--json and --iostat-ms exclude each other"
    );
    ensure!(
        reporting.rtt_file.is_none() || reporting.rtt_file != reporting.samples_file,
        "--all-samples and --log-rtt name the same file"
    );
    Ok(reporting)
}

fn check_traffic(settings: &Settings) -> Result<()> {
    let traffic = &settings.traffic;
    ensure!(
        traffic.delay == 0 || traffic.request_gap == 0,
        "--delay and --noburst exclude each other"
    );
    let datagrams = match settings.program {
        Program::UdpRr => vec![
            ("--request-size", traffic.request_size),
            ("--response-size", traffic.response_size),
        ],
        Program::UdpStream => vec![
            ("--buffer-size", if settings.client { traffic.buffer_size } else { 0 }),
            (
                "--buffer-size times --gso",
                if settings.client { traffic.buffer_size * traffic.gso_segments } else { 0 },
            ),
        ],
        _ => Vec::new(),
    };
    for (what, size) in datagrams {
        ensure!(
            size <= MAX_DATAGRAM,
            "{what} is {size}, but a UDP datagram holds at most {MAX_DATAGRAM} bytes"
        );
    }
    Ok(())
}

fn check_counted_stream(settings: &Settings) -> Result<()> {
    if settings.counted_sends().is_none() {
        return Ok(());
    }
    let traffic = &settings.traffic;
    ensure!(settings.loopback, "a stream's --test-length is seconds, unless it has --loopback");
    ensure!(
        (settings.flows, settings.threads, settings.warmup) == (1, 1, 0)
            && traffic.reads != traffic.writes
            && traffic.writes == settings.client
            && (traffic.batch, traffic.gso_segments) == (1, 1)
            && settings.may_block(),
        "a stream with a negative --test-length is one blocking flow to the server: \
         leave out the flags for flows, threads, directions, batches, polling and warm-up"
    );
    Ok(())
}

fn check_client(settings: &Settings) -> Result<()> {
    let (flows, addresses) = (settings.flows, &settings.addresses);
    ensure!(
        flows >= settings.threads,
        "--num-flows ({flows}) is less than --num-threads ({})",
        settings.threads
    );
    ensure!(
        flows >= addresses.local_hosts.len(),
        "--num-flows ({flows}) is less than the number of --local-hosts"
    );
    if let Some(first) = addresses.source_port {
        ensure!(first != 0, "--source-port must be from 1 to 65535");
        ensure!(
            usize::from(first) + flows <= 65536,
            "--source-port and --num-flows reach past port 65535"
        );
        ensure!(
            addresses.local_hosts.is_empty() || !settings.program.is_tcp(),
            "--source-port and --local-hosts exclude each other"
        );
    }
    Ok(())
}

fn check_server(settings: &Settings) -> Result<()> {
    let addresses = &settings.addresses;
    ensure!(
        addresses.local_hosts.is_empty(),
        "--local-hosts is for a client; a server binds --host"
    );
    ensure!(settings.wait_start == 0, "--wait-start is for a client");
    if let Some(limit) =
        fs::read_to_string(SOMAXCONN).ok().and_then(|text| text.trim().parse::<i32>().ok())
    {
        ensure!(
            addresses.backlog <= limit,
            "--listen-backlog exceeds {SOMAXCONN}, which is {limit}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn services_are_found_by_name_or_alias() {
        let services = "# ports\r\n\r\nhttp\t80/tcp www # web\r\nsieve 4190/tcp\r\n";
        assert_eq!(
            ["http", "www", "sieve", "web"].map(|name| service(services, name)),
            [Some(80), Some(80), Some(4190), None]
        );
    }
}
