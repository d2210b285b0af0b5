//! Many clients that claim the memory of an echo server on this machine, to measure what it then holds.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use clap::Parser;
use sansmux_tests::echo::{Failure, Protocol};
use sansmux_tests::hoarder::{Hoarder, Trick};

/// What a client writes, and reads, before the next has its turn.
const TURN: usize = 256 * 1024;

/// Runs the clients against `peer serve` on loopback. One that is cut off connects again.
#[derive(Parser)]
#[command(name = "hoarders")]
struct Options {
    /// The protocol on the connections.
    #[arg(long)]
    wire: Protocol,
    /// The server's port on 127.0.0.1.
    #[arg(long)]
    port: u16,
    /// How many clients there are.
    #[arg(long, value_name = "N")]
    clients: usize,
    /// For how long they run.
    #[arg(long)]
    seconds: u64,
    /// What they do. By default they take turns over all that the wire has.
    #[arg(long)]
    trick: Vec<Trick>,
}

struct Client {
    socket: TcpStream,
    hoarder: Hoarder,
    unwritten: Vec<u8>,
}

fn main() -> Result<(), Failure> {
    let mut options = Options::parse();
    let is_http2 = matches!(options.wire, Protocol::Http2);
    if options.trick.is_empty() {
        options.trick = Trick::all(is_http2).to_vec();
    }
    let connect = |trick| -> Result<Client, Failure> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, options.port))?;
        socket.set_nonblocking(true)?;
        Ok(Client {
            socket,
            hoarder: Hoarder::new(is_http2, trick, 1024),
            unwritten: Vec::new(),
        })
    };
    let tricks = options.trick.iter().cycle().take(options.clients);
    let mut clients = tricks
        .map(|trick| connect(*trick))
        .collect::<Result<Vec<_>, _>>()?;
    let (start, mut buffer) = (Instant::now(), vec![0; TURN]);
    let (mut written, mut cut_off) = (0, 0);
    while start.elapsed().as_secs() < options.seconds {
        let before = written;
        for client in &mut clients {
            match client.turn(start.elapsed(), &mut buffer) {
                Ok(len) => written += len,
                Err(_) => {
                    cut_off += 1;
                    *client = connect(client.hoarder.trick)?;
                }
            }
        }
        if written == before {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    println!(
        "wrote {} MiB, and was cut off {cut_off} times",
        written >> 20
    );
    Ok(())
}

impl Client {
    /// Says how much it wrote.
    fn turn(&mut self, now: Duration, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.hoarder.trick.reads() {
            match unless_blocked(self.socket.read(buffer))? {
                Some(0) => return Err(ErrorKind::UnexpectedEof.into()),
                len => self.hoarder.receive(&buffer[..len.unwrap_or(0)]),
            }
        }
        if self.unwritten.is_empty() {
            self.unwritten = self.hoarder.output(now, TURN);
        }
        let len = unless_blocked(self.socket.write(&self.unwritten))?.unwrap_or(0);
        self.unwritten.drain(..len);
        Ok(len)
    }
}

fn unless_blocked(result: std::io::Result<usize>) -> std::io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        other => other.map(Some),
    }
}
