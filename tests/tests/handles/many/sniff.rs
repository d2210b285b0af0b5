//! Telling the preface from other protocols.

use futures::{AsyncReadExt, AsyncWriteExt};
use sansmux::ErrorKind;
use sansmux::http::sniff;
use sansmux::testing::Sim;

use super::net::*;

tests!(
    any_start_is_told_apart_and_handed_on_whole,
    a_short_request_is_not_waited_on,
    a_client_that_trickles_runs_out_of_time,
);

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

async fn any_start_is_told_apart_and_handed_on_whole(sim: Sim) {
    for shared in 0..=PREFACE.len() {
        for rest in [&b""[..], b"x and more than a preface has"] {
            let sent = [&PREFACE[..shared], rest].concat();
            let (near, far) = sim.link(faults(&sim));
            let mut client = near.into_io();
            client.write_all(&sent).await.unwrap();
            client.close().await.unwrap();
            let mut sniffed = sniff(far, sim.clock(), SECOND).await.unwrap();
            assert_eq!(sniffed.is_http2(), shared == PREFACE.len());
            let mut received = Vec::new();
            sniffed.read_to_end(&mut received).await.unwrap();
            assert_eq!(received, sent);
        }
    }
}

async fn a_short_request_is_not_waited_on(sim: Sim) {
    let (near, far) = sim.link(faults(&sim));
    let mut client = near.into_io();
    client.write_all(b"PUT").await.unwrap();
    client.flush().await.unwrap();
    let mut sniffed = sniff(far, sim.clock(), SECOND).await.unwrap();
    assert!(!sniffed.is_http2());
    sniffed.write_all(b"400").await.unwrap();
    sniffed.close().await.unwrap();
    let mut answer = String::new();
    client.read_to_string(&mut answer).await.unwrap();
    assert_eq!(answer, "400");
}

async fn a_client_that_trickles_runs_out_of_time(sim: Sim) {
    sim.set_time_limit(HOUR);
    let (near, far) = sim.link(faults(&sim));
    let (mut client, trickler) = (near.into_io(), sim.clone());
    sim.spawn(async move {
        for byte in PREFACE.chunks(1) {
            let _ = client.write_all(byte).await.and(client.flush().await);
            trickler.sleep(300 * MILLI).await;
        }
    });
    let error = sniff(far, sim.clock(), SECOND).await.unwrap_err();
    assert_eq!((error.kind(), sim.elapsed()), (ErrorKind::TimedOut, SECOND));
}
