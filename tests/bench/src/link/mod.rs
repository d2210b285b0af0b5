//! A link in real time: a relay between two loopback connections.

mod access;
mod shape;
#[cfg(test)]
mod tests;

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

pub use self::shape::{HOME, LONG, MEGABIT, NARROW, REROUTED, Shape};
use crate::socket;

/// Bytes, and when they reach the far end.
type Packet = (Instant, Vec<u8>);

/// The client's and the server's end.
pub fn pair(shape: Shape) -> io::Result<(TcpStream, TcpStream)> {
    let connect = || shape.send_buffer.map_or_else(socket::pair, access::pair);
    let (client, near) = connect()?;
    let (server, far) = connect()?;
    let up = (near.try_clone()?, far.try_clone()?, shape.up);
    for (from, to, rate) in [up, (far, near, shape.down)] {
        let (wire, packets) = mpsc::channel();
        // A failure here ends the connection, which the ends report.
        thread::spawn(move || transmit(from, &wire, shape, rate));
        thread::spawn(move || deliver(packets, to));
    }
    Ok((client, server))
}

fn transmit(
    mut from: TcpStream,
    wire: &Sender<Packet>,
    shape: Shape,
    bytes_per_second: f64,
) -> anyhow::Result<()> {
    let mut buffer = vec![0; shape.packet];
    let started = Instant::now();
    let mut busy_until = started;
    while let len @ 1.. = from.read(&mut buffer)? {
        let now = Instant::now();
        busy_until = busy_until.max(now) + Duration::from_secs_f64(len as f64 / bytes_per_second);
        let arrival = busy_until + shape.one_way(now - started);
        wire.send((arrival, buffer[..len].to_vec()))?;
        thread::sleep(busy_until.saturating_duration_since(now + shape.queue));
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
