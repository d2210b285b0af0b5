//! A long link in real time: a relay between two loopback connections.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

use crate::socket;

pub const BYTES_PER_SECOND: f64 = 125e6;
const ONE_WAY: Duration = Duration::from_millis(25);

/// How much may wait for the wire. It keeps the link busy while the relay's thread is late.
const QUEUE: Duration = Duration::from_millis(10);
const PACKET: usize = 64 * 1024;

/// Bytes, and when they reach the far end.
type Packet = (Instant, Vec<u8>);

/// The client's and the server's end.
pub fn pair() -> io::Result<(TcpStream, TcpStream)> {
    let (client, near) = socket::pair()?;
    let (far, server) = socket::pair()?;
    for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
        let (wire, packets) = mpsc::channel();
        // A failure here ends the connection, which the ends report.
        thread::spawn(move || transmit(from, &wire));
        thread::spawn(move || deliver(packets, to));
    }
    Ok((client, server))
}

fn transmit(mut from: TcpStream, wire: &Sender<Packet>) -> anyhow::Result<()> {
    let mut buffer = vec![0; PACKET];
    let mut busy_until = Instant::now();
    while let len @ 1.. = from.read(&mut buffer)? {
        let now = Instant::now();
        busy_until = busy_until.max(now) + Duration::from_secs_f64(len as f64 / BYTES_PER_SECOND);
        wire.send((busy_until + ONE_WAY, buffer[..len].to_vec()))?;
        thread::sleep(busy_until.saturating_duration_since(now + QUEUE));
    }
    Ok(())
}

fn deliver(packets: Receiver<Packet>, mut to: TcpStream) -> io::Result<()> {
    for (arrival, bytes) in packets {
        thread::sleep(arrival.saturating_duration_since(Instant::now()));
        to.write_all(&bytes)?;
    }
    to.shutdown(Shutdown::Write)
}
