//! The heap that idle streams and idle connections hold at each end.

use bytes::Bytes;
use sansmux::{Connection, Stream};
use sansmux_tests::handle_wire::{HandleWire, Http};

use super::rig::Rig;
use crate::formula::KIB;
use crate::scripted_client::FILLER;

const IDLE_CONNECTION: i64 = 32 * KIB as i64;

sansmux_tests::on_every_handle!(
    a_fresh_connection_holds_little,
    a_connection_holds_little_once_a_burst_has_passed,
);

#[test]
fn an_idle_yamux_stream_holds_little() {
    assert_heap(heap_of_an_idle_stream::<Connection>(), 400);
}

#[test]
fn an_idle_http2_stream_holds_little() {
    assert_heap(heap_of_an_idle_stream::<Http>(), 500);
}

fn a_fresh_connection_holds_little<W: HandleWire>() {
    assert_heap(heap(&Rig::<W>::new()), IDLE_CONNECTION);
}

fn a_connection_holds_little_once_a_burst_has_passed<W: HandleWire>() {
    const STREAMS: usize = 5000;
    const BULK_STREAMS: usize = 8;
    let mut rig = Rig::<W>::new();
    rig.raise_stream_limits(STREAMS);
    for (index, (near, far)) in rig.streams(STREAMS).into_iter().enumerate() {
        let (blocks, len) = if index < BULK_STREAMS {
            (256, FILLER.len())
        } else {
            (1, 64)
        };
        rig.client.tasks.spawn(exchange(near, blocks, len));
        rig.server.tasks.spawn(exchange(far, blocks, len));
    }
    rig.finish();
    rig.wait_seconds(2);
    assert_heap(heap(&rig), IDLE_CONNECTION);
}

/// Sends and receives `blocks` of `len` bytes, both at once.
async fn exchange(stream: Stream, blocks: usize, len: usize) {
    let (mut tx, mut rx) = stream.into_split();
    let send = async {
        for _ in 0..blocks {
            tx.send(Bytes::from_static(&FILLER[..len])).await.unwrap();
        }
        tx.finish().unwrap();
    };
    let receive = async {
        let mut received = 0;
        while let Some(piece) = rx.recv().await.unwrap() {
            received += piece.len();
        }
        assert_eq!(received, blocks * len);
    };
    futures::join!(send, receive);
}

/// No time passes, so the buffers that opening took are counted too.
fn heap_of_an_idle_stream<W: HandleWire>() -> [i64; 2] {
    const STREAMS: usize = 10_000;
    let mut rig = Rig::<W>::new();
    rig.raise_stream_limits(STREAMS);
    let before = heap(&rig);
    let _held = rig.streams(STREAMS);
    let after = heap(&rig);
    [0, 1].map(|end| (after[end] - before[end]) / STREAMS as i64)
}

fn heap<W: HandleWire>(rig: &Rig<W>) -> [i64; 2] {
    rig.counts().map(|counts| counts.heap)
}

#[track_caller]
fn assert_heap([client, server]: [i64; 2], most: i64) {
    assert!(
        client.max(server) <= most,
        "{client} bytes at the client and {server} at the server, against {most}"
    );
}
