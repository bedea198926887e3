//! A collector on loopback that behaves as it is told. `asprof`'s tests share this file.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Answers(u16),
    /// Reads a request, and says nothing until it is told otherwise.
    Stalls,
}

pub struct State {
    manner: Manner,
    /// The first line of every request.
    pub requests: Vec<String>,
    pub accepted: Vec<Vec<u8>>,
}

pub struct Mock {
    pub url: String,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl Mock {
    pub fn start(manner: Manner) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State { manner, requests: Vec::new(), accepted: Vec::new() };
        let shared = Arc::new((Mutex::new(state), Condvar::new()));
        let (url, served) = (format!("http://{}", listener.local_addr().unwrap()), shared.clone());
        thread::spawn(move || listener.incoming().flatten().for_each(|it| _ = serve(it, &served)));
        Self { url, shared }
    }

    pub fn behave(&self, manner: Manner) {
        self.shared.0.lock().unwrap().manner = manner;
        self.shared.1.notify_all();
    }

    pub fn look<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.shared.0.lock().unwrap())
    }
}

fn serve(mut stream: TcpStream, (state, changed): &(Mutex<State>, Condvar)) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let head =
        Vec::from_iter((&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "))?;
    let mut body = vec![0; length.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    let mut state = state.lock().unwrap();
    state.requests.push(head[0].clone());
    let mut state = changed.wait_while(state, |it| it.manner == Manner::Stalls).unwrap();
    let Manner::Answers(status) = state.manner else { return None };
    state.accepted.extend((status == 200).then_some(body));
    write!(stream, "HTTP/1.1 {status} Said\r\nContent-Length: 0\r\n\r\n").ok()
}

/// A URL at which nothing listens. The connection keeps its port from anybody else.
pub fn closed_port() -> (String, impl Sized) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (format!("http://{}", holder.local_addr().unwrap()), (listener, holder))
}
