//! A link that is shaped like a socket, and the settings and counters for real peers.

#![allow(warnings)]

use std::time::Duration;

use sansmux::testing::{Faults, Pair, Pipe, Sim};
use sansmux::{Machine, Streams, http2, yamux};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _: http2::Config = http2::Config::default().strict_field_values(true);
    let config: yamux::Config = yamux::Config::default().early_go_away(true);
    let faults: Faults = Faults::default().send_buffer(4096_usize);
    let client = yamux::Session::client(config.clone());
    let mut pair = Pair::over(&Sim::new(0), faults, client, yamux::Session::server(config));
    let pipe: Pipe = pair.to_server();
    let () = pipe.set_bandwidth(1000_u32);
    let () = pipe.set_delay(Duration::from_secs(1));

    let key = pair.client.open()?;
    assert!(pair.client.write(key, &[0; 2000])?.is_ready());
    pair.client.release_send(key);
    pair.advance(Duration::from_secs(2));
    assert!(pipe.delivered() < 2000);
    pair.advance(Duration::from_secs(60));
    let discarded: u64 = pair.server.stats().discarded_streams;
    assert_eq!(discarded, 1);
    Ok(())
}
