//! What the kit prints at a hang or a panic, and how a seed replays it.

use std::process::Command;

use bytes::Bytes;
use sansmux::http2::Headers;
use sansmux::negotiate::Plan;
use sansmux::testing::{Faults, Sim, explore};
use sansmux::yamux::Config;
use sansmux::{Connection, Negotiated, Streams};

use crate::kit::pair::{hostile, http2, yamux};

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// The client writes more than the window, and the server waits on another stream.
async fn deadlock(sim: Sim) {
    let (near, far) = sim.link(Faults::default().short_io(true).pending(true));
    let (dial, listen) = (
        Plan::dial(["/yamux/1.0.0"]).unwrap(),
        Plan::listen(["/yamux/1.0.0"]).unwrap(),
    );
    let (near, far) = futures::join!(
        Negotiated::new(near, sim.clock(), &dial),
        Negotiated::new(far, sim.clock(), &listen)
    );
    let (client, driver) = Connection::client(near.unwrap(), sim.clock(), Config::default());
    sim.spawn(driver);
    let (server, driver) = Connection::server(far.unwrap(), sim.clock(), Config::default());
    sim.spawn(driver);
    let mut sent = client.open().await.unwrap();
    let _unread = server.accept().await;
    sim.spawn(async move { server.accept().await });
    sent.send(Bytes::from(vec![b'x'; 600_000])).await.unwrap();
    sent.send("more".into()).await.unwrap();
}

fn report(seed: u64) -> String {
    let sim = Sim::new(seed);
    let stuck = sim.run(deadlock(sim.clone())).unwrap_err();
    assert!(stuck.is_hang());
    stuck.to_string()
}

#[test]
fn a_hang_says_what_each_end_waits_for_and_what_led_to_it() {
    let text = report(7);
    println!("{text}");
    assert_has(
        &text,
        &[
            "the yamux client has nothing that it can send",
            "stream 1: a task waits on its send half; 337856 bytes wait for the peer to read",
            "stream 1: 262144 bytes are unread",
            "a task waits to accept",
            "SANSMUX_SEED=7",
            r#"1 <- 2  multistream 13 B "/yamux/1.0.0\n""#,
            "1 -> 2  WindowUpdate stream 1 SYN +0",
            r#"1 -> 2  Data stream 1 4096 B "xxx"#,
            "more pings and pongs",
        ],
    );
}

#[test]
fn a_seed_replays_its_run_exactly() {
    let run = |seed| {
        let sim = Sim::new(seed);
        let mut pair = yamux(&sim, hostile());
        for _ in 0..5 {
            pair.client.open().unwrap();
            pair.server.open().unwrap();
        }
        pair.settle();
        sim.transcript()
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
    assert_eq!(report(3), report(3));
}

#[test]
fn a_stuck_pair_shows_http2_frames_and_unflushed_bytes() {
    let sim = Sim::new(0);
    sim.set_time_limit(std::time::Duration::ZERO);
    let mut pair = http2(&sim, hostile().capacity(1000));
    let sent = pair
        .client
        .open(Headers::request("POST", "http", "a", "/"))
        .unwrap();
    let _ = pair.client.write(sent, b"body");
    pair.settle();
    pair.to_server().hold_flushes(true);
    pair.client.reset(sent, None);
    let ping = pair.client.ping();
    let text = pair.run_until(|pair| pair.client.pong(ping)).map(drop);
    assert_has(
        &text.unwrap_err().to_string(),
        &[
            "the HTTP/2 client waits for the transport to write or flush",
            "stream 1: it waits to be accepted; 4 bytes are unread",
            "link 1 -> 2: 30 bytes are written and not flushed; flushes are held",
            "1 -> 2  preface",
            "1 <- 2  SETTINGS 3=256",
            "HEADERS stream 1 END_HEADERS",
            r#"DATA stream 1 4 B "body""#,
            "RST_STREAM stream 1 code 8",
        ],
    );
}

#[test]
#[ignore = "fails on purpose, as a child of the next test"]
fn child_that_fails_at_seed_five() {
    explore(0..3, async |sim| {
        yamux(&sim, Faults::default()).settle();
        assert_ne!(sim.seed(), 5);
    });
}

#[test]
fn a_panic_prints_its_seed_and_frames_and_the_variable_picks_the_seed() {
    let child = |seed| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "child_that_fails_at_seed_five"]);
        command.env("SANSMUX_SEED", seed).output().unwrap()
    };
    assert!(child("").status.success());
    let failed = child("5");
    let text = String::from_utf8([failed.stdout, failed.stderr].concat()).unwrap();
    assert_has(&text, &["SANSMUX_SEED=5", "1 -> 2  Ping SYN 1"]);
}
