//! Messages larger than the windows, and the credit that goes back while a read waits for them.

use bytes::Bytes;
use sansmux::testing::Sim;
use sansmux::{ErrorKind, Origin};
use sansmux_tests::buffered_reads::Read;
use sansmux_tests::handle_wire::HandleWire;
use sansmux_tests::harness::*;
use sansmux_tests::{on_every_wire, scenarios};

on_every_wire!(
    every_read_takes_a_message_of_several_windows,
    a_read_that_fails_at_its_limit_stops_granting_credit,
);
scenarios!(http2_only:
    every_read_takes_a_message_of_several_connection_windows = super::past_the_connection_window,
    an_abandoned_read_refunds_the_connection_once = super::abandoned_reads
);

const WINDOW: usize = 64 * KIB;

/// `len` bytes with no newline, and then one.
fn line(len: usize) -> Bytes {
    let mut bytes = Vec::from(payload(1, 0, 1009));
    bytes.retain(|byte| !b"\r\n".contains(byte));
    [&bytes.repeat(len / bytes.len() + 1)[..len], b"\n"]
        .concat()
        .into()
}

/// Checks that unread streams are given as much as they may have, less an update that is not yet due.
async fn assert_credit<W: HandleWire>(
    pair: &HandlePair<W>,
    streams: &mut [(Halves, Halves)],
    most: usize,
) {
    for (near, _) in streams {
        fill(&pair.sim, &mut near.tx, 1).await;
    }
    let unread = pair.server.stats().queued_to_read as usize;
    assert!((most / 2..=most).contains(&unread), "{unread} of {most}");
}

async fn take_large_messages<W: HandleWire>(pair: &HandlePair<W>, len: usize) -> (Halves, Halves) {
    let (mut near, mut far) = pair.stream().await;
    let message = line(len);
    let (whole, text) = (&message[..], &message[..len]);
    let reads = [
        (Read::Exact(len + 1), whole),
        (Read::Until(b"\n", len), text),
        (Read::Line(len), text),
        (Read::Skip(b"\n", len), b""),
    ];
    for (read, expected) in reads {
        let half = far.rx.half();
        // A wait that is cancelled has paid for bytes that the next one finds again.
        near.tx.send(message.slice(..len / 2)).await.unwrap();
        assert!(pair.sim.until_idle(half.peek(len)).await.is_none());
        near.tx.send(message.slice(len / 2..)).await.unwrap();
        assert!(
            read.on(half).await.unwrap().unwrap() == expected,
            "{read:?}"
        );
    }
    near.tx.send(message.clone()).await.unwrap();
    assert!(far.rx.half().peek(len + 1).await.unwrap() == whole);
    assert!(far.rx.half().recv_exact(1).await.unwrap() == whole[..1]);
    assert!(far.rx.half().recv_exact(len).await.unwrap() == whole[1..]);

    let (mut other, mut reader) = pair.stream().await;
    other.tx.send(message.clone()).await.unwrap();
    other.tx.finish().unwrap();
    assert!(reader.rx.half().recv_to_end(len + 1).await.unwrap() == whole);
    (near, far)
}

async fn every_read_takes_a_message_of_several_windows<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, mut far) = take_large_messages(&pair, MIB).await;
    let window = far.rx.half().stats().receive_window as usize;
    assert!(window < MIB);
    assert_credit(&pair, &mut [(near, far)], window).await;
}

async fn a_read_that_fails_at_its_limit_stops_granting_credit<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let message = line(2 * MIB);
    for read in [Read::Until(b"\n", MIB), Read::Line(MIB), Read::ToEnd(MIB)] {
        let (mut near, mut far) = pair.stream().await;
        let half = far.rx.half();
        near.tx.send(message.clone()).await.unwrap();
        for _ in 0..3 {
            assert_fails(read.on(half).await, ErrorKind::LimitExceeded, Origin::Peer);
            sim.settle().await;
        }
        let stats = half.stats();
        assert!(stats.queued_to_read <= MIB as u64 + stats.receive_window);
        assert!(half.recv_exact(message.len()).await.unwrap() == message);
    }
}

async fn past_the_connection_window(sim: Sim) {
    let pair = HandlePair::configured(&sim, one_window(WINDOW)).await;
    let used = take_large_messages(&pair, 5 * WINDOW).await;
    assert_credit(&pair, &mut [used, pair.stream().await], WINDOW).await;
}

async fn abandoned_reads(sim: Sim) {
    let pair = HandlePair::configured(&sim, one_window(WINDOW)).await;
    for way in ["drop the half", "drop the stream", "reset", "peer's reset"] {
        let (mut near, mut far) = pair.stream().await;
        near.tx.send(line(3 * WINDOW)).await.unwrap();
        assert!(
            sim.until_idle(far.rx.half().recv_exact(MIB))
                .await
                .is_none()
        );
        // These come when no read waits, and so are not paid for.
        near.tx.send(line(WINDOW / 2)).await.unwrap();
        sim.settle().await;
        match way {
            "drop the half" => drop(far.rx),
            "drop the stream" => drop(far),
            "reset" => far.tx.reset(),
            _ => near.tx.reset(),
        }
        sim.settle().await;
    }
    pair.assert_nothing_held().await;
    assert_credit(&pair, &mut pair.streams(2).await, WINDOW).await;
}
