//! `--loopback`: one set of flags, made into those of a client and of its server.

use std::net::{IpAddr, TcpListener, UdpSocket};

use anyhow::{Context, Result, ensure};

use super::Given;

/// Makes the flags those of a client, with a loopback address and ports that are free now.
pub fn aim(given: &mut Given) -> Result<()> {
    ensure!(given.is_default("num-clients"), "--loopback and --num-clients exclude each other");
    ensure!(!given.on("persist"), "--loopback and --persist exclude each other");
    let usual = if given.on("ipv6") && !given.on("ipv4") { "::1" } else { "127.0.0.1" };
    let host = given.text("host").unwrap_or(usual).parse().ok().filter(IpAddr::is_loopback);
    let host = host.context("with --loopback, --host must be an address such as 127.0.0.1")?;
    given.set("host", &host.to_string())?;
    given.set("client", "1")?;
    let mut held = Vec::new();
    for (flag, count) in [("control-port", 1), ("port", given.number("num-ports").max(1) as u16)] {
        if given.is_default(flag) {
            given.set(flag, &free_ports(host, count, &mut held)?.to_string())?;
        }
    }
    Ok(())
}

/// The first of `count` consecutive ports. `held` keeps the next call from finding the same.
fn free_ports(host: IpAddr, count: u16, held: &mut Vec<TcpListener>) -> Result<u16> {
    for _ in 0..100 {
        let listener =
            TcpListener::bind((host, 0)).with_context(|| format!("cannot listen on {host}"))?;
        let first = listener.local_addr()?.port();
        let bind = |offset| TcpListener::bind((host, first.checked_add(offset)?)).ok();
        if let Some(rest) = (1..count).map(bind).collect::<Option<Vec<_>>>()
            && UdpSocket::bind((host, first)).is_ok()
        {
            held.push(listener);
            held.extend(rest);
            return Ok(first);
        }
    }
    anyhow::bail!("found no {count} free ports in a row on {host}: choose them with --port")
}

/// The flags of the server that suits this client.
pub fn server(client: &Given) -> Result<Given> {
    let switch = |on| if on { "1" } else { "" };
    let mut server = client.clone();
    for (flag, value) in [
        ("client", ""),
        ("persist", switch(!client.is_default("repeat") || !client.is_default("precision"))),
        ("enable-read", switch(client.on("enable-write"))),
        ("enable-write", switch(client.on("enable-read"))),
        ("all-samples", ""),
        ("live", ""),
        ("local-hosts", ""),
        ("wait-start", "0"),
        ("warmup", "0"),
    ] {
        server.set(flag, value)?;
    }
    Ok(server)
}
