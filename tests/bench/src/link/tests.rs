//! Raw TCP over each link. A busy machine only makes a link slower, so the tests assert the other
//! bound, and print what they measure for `--nocapture`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;
use crate::spread::Spread;

const FLOOD_TIME: Duration = Duration::from_secs(1);

struct Flood {
    bytes_per_second: f64,
    /// The median of the bytes that were written and had not reached the line.
    waiting: f64,
}

/// Writes as fast as `from` allows, into a link that has no delay.
fn flood(mut from: &TcpStream, mut to: &TcpStream) -> Flood {
    let started = Instant::now();
    let written = AtomicUsize::new(0);
    let (mut received, mut waiting) = (0, Vec::new());
    thread::scope(|scope| {
        scope.spawn(|| {
            while started.elapsed() < FLOOD_TIME {
                written.fetch_add(from.write(&[0; 1024]).unwrap(), Relaxed);
            }
            from.shutdown(Shutdown::Write).unwrap();
        });
        let mut buffer = vec![0; 64 * 1024];
        while let len @ 1.. = to.read(&mut buffer).unwrap() {
            received += len;
            waiting.push(written.load(Relaxed).saturating_sub(received) as f64);
        }
    });
    Flood {
        bytes_per_second: received as f64 / started.elapsed().as_secs_f64(),
        waiting: Spread::of(waiting).unwrap().median,
    }
}

fn round_trip(mut client: &TcpStream, mut server: &TcpStream) -> Duration {
    let started = Instant::now();
    client.write_all(&[0]).unwrap();
    server.read_exact(&mut [0]).unwrap();
    server.write_all(&[0]).unwrap();
    client.read_exact(&mut [0]).unwrap();
    started.elapsed()
}

#[test]
fn each_direction_keeps_to_its_rate_and_holds_about_a_send_buffer() {
    for (name, shape) in [("home", HOME), ("rerouted", REROUTED), ("narrow", NARROW)] {
        let without_delay = Shape {
            round_trip: Duration::ZERO,
            reroute: None,
            ..shape
        };
        let (client, server) = pair(without_delay).unwrap();
        let floods = thread::scope(|scope| {
            let down = scope.spawn(|| flood(&server, &client));
            let up = flood(&client, &server);
            [
                ("down", shape.down, down.join().unwrap()),
                ("up", shape.up, up),
            ]
        });
        for (direction, rate, flood) in floods {
            let (megabits, waiting) = (flood.bytes_per_second / MEGABIT, flood.waiting);
            println!("{name} {direction}: {megabits:.3} Mbit/s, {waiting} B waiting");
            assert!(flood.bytes_per_second <= rate);
            // Other kernels round their buffers in other ways.
            if cfg!(target_os = "linux") {
                assert!(waiting <= 2.0 * shape.send_buffer.unwrap() as f64);
            }
        }
    }
}

#[test]
fn a_round_trip_takes_the_links_delay() {
    for shape in [HOME, REROUTED, NARROW] {
        let (client, server) = pair(shape).unwrap();
        let time = round_trip(&client, &server);
        println!("{time:?} for {:?}", shape.round_trip);
        assert!(time >= shape.round_trip);
    }
}

#[test]
fn a_reroute_lengthens_the_round_trip() {
    let reroute = REROUTED.reroute.unwrap();
    let (client, server) = pair(REROUTED).unwrap();
    // Once a byte has crossed each way, both directions' clocks run.
    round_trip(&client, &server);
    thread::sleep(reroute.after);
    let time = round_trip(&client, &server);
    println!("{time:?} for {:?}", reroute.round_trip);
    assert!(time >= reroute.round_trip);
}
