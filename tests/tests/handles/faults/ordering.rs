//! Nothing is reordered, repeated or lost.

use std::rc::Rc;

use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, FutureExt};
use sansmux::testing::Sim;
use sansmux::{ErrorKind, Origin, RecvHalf};
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{FIN, RST, SYN};

use crate::faults::interrupt::Interrupt;
use crate::faults::scripted::{Scripted, streams_with};

on_every_wire!(
    an_open_and_write_from_another_thread_arrive_at_any_point_of_a_poll,
    writes_before_a_drop_arrive_before_the_reset,
    a_finished_stream_drains_after_it_is_dropped,
    the_server_can_speak_first,
    two_tasks_that_share_a_reader_and_cancel_get_each_byte_once,
);
on_yamux!(
    each_stream_has_its_syn_first_and_one_ending_last,
    a_stream_dropped_before_it_is_accepted_still_delivers_its_bytes,
);

async fn an_open_and_write_from_another_thread_arrive_at_any_point_of_a_poll<W: HandleWire>(
    sim: Sim,
) {
    for calls in 0.. {
        let interrupt = Rc::new(Interrupt::default());
        let (client, _driver, server) = interrupt.connect::<W>(&sim).await;
        let opener = client.clone();
        let (keep, _kept) = std::sync::mpsc::channel();
        interrupt.after(calls, move || {
            let stream = opener.try_open().unwrap();
            keep.send(stream.rx).unwrap();
            send_and_finish(stream.tx, 1, 100).now_or_never().unwrap();
        });
        client.ping().await.unwrap();
        sim.settle().await;
        if !interrupt.has_run() {
            return assert!(calls > 3, "the driver made only {calls} calls");
        }
        expect_whole(&mut accept(&server).await.rx, 1, 100).await;
    }
}

async fn writes_before_a_drop_arrive_before_the_reset<W: HandleWire>(sim: Sim) {
    // The larger size leaves bytes waiting for credit at the drop.
    for size in [5, 120 * KIB] {
        let pair = HandlePair::<W>::new(&sim).await;
        let (mut near, mut far) = pair.stream().await;
        for index in 0..3 {
            near.tx
                .write_all(&payload(1, index * size, size))
                .await
                .unwrap();
        }
        drop(near);
        sim.settle().await;
        let error = expect_cut(&mut far.rx, 1, 3 * size).await;
        assert_cause(&error, ErrorKind::Reset, Origin::Peer);
    }
}

async fn a_finished_stream_drains_after_it_is_dropped<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let mut stream = pair.client.open().await.unwrap();
    stream.tx.send(payload(1, 0, MIB)).await.unwrap();
    stream.tx.finish().unwrap();
    drop(stream);
    expect_whole(&mut accept(&pair.server).await.rx, 1, MIB).await;
}

async fn the_server_can_speak_first<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let mut near = pair.client.open().await.unwrap();
    let server = pair.server.clone();
    sim.spawn(async move { send_and_finish(accept(&server).await.tx, 1, 20).await });
    expect_whole(&mut near.rx, 1, 20).await;
}

/// Polls one of the three kinds of read once, then cancels it. Returns whether the stream has ended.
fn read_or_cancel(sim: &Sim, rx: &mut RecvHalf, received: &mut Vec<u8>) -> bool {
    let mut buffer = vec![0; 1 + sim.random(3000)];
    let bytes = match sim.random(3) {
        0 => rx
            .recv()
            .now_or_never()
            .map(|chunk| chunk.unwrap().unwrap_or_default().to_vec()),
        1 => rx
            .read(&mut buffer)
            .now_or_never()
            .map(|len| buffer[..len.unwrap()].to_vec()),
        _ => {
            let lent = rx
                .fill_buf()
                .now_or_never()
                .map(|lent| lent.unwrap().to_vec());
            lent.map(|mut lent| {
                lent.truncate(buffer.len());
                rx.consume_unpin(lent.len());
                lent
            })
        }
    };
    received.extend(bytes.iter().flatten());
    bytes.is_some_and(|bytes| bytes.is_empty())
}

async fn two_tasks_that_share_a_reader_and_cancel_get_each_byte_once<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::over(&sim, faults(&sim).capacity(4 * KIB)).await;
    let (near, far) = pair.stream().await;
    sim.spawn(send_and_finish(near.tx, 1, 600 * KIB));
    let shared = Rc::new(std::cell::RefCell::new((far.rx, Vec::new())));
    let readers = [(); 2].map(|()| {
        let (handle, shared) = (sim.clone(), Rc::clone(&shared));
        sim.spawn(async move {
            let take_turn = || {
                let (rx, received) = &mut *shared.borrow_mut();
                read_or_cancel(&handle, rx.half(), received)
            };
            while !take_turn() {
                handle.yield_now().await;
            }
        })
    });
    futures::future::join_all(readers).await;
    assert!(shared.borrow().1 == payload(1, 0, 600 * KIB));
}

async fn each_stream_has_its_syn_first_and_one_ending_last(sim: Sim) {
    let mut end = Scripted::over(&sim, Role::Client, faults(&sim).capacity(KIB)).await;
    for index in 0..40 {
        let connection = end.connection.clone();
        sim.spawn(async move {
            let mut stream = Halves::from(connection.open().await.unwrap());
            send(&mut stream.tx, 1, 30_000).await.unwrap();
            if index % 2 == 0 {
                stream.tx.close().await.unwrap();
            }
        });
    }
    let frames = end.frames().await;
    let ids: Vec<u32> = (1..80).step_by(2).collect();
    assert_eq!(streams_with(SYN, &frames), ids);
    assert_eq!(streams_with(FIN, &frames).len(), 20);
    for id in ids {
        let own: Vec<_> = frames.iter().filter(|frame| frame.stream == id).collect();
        let (last, rest) = own.split_last().unwrap();
        assert!(rest[0].signals(SYN) && last.signals(FIN | RST));
        assert!(!rest.iter().any(|frame| frame.signals(FIN | RST)));
        let sent: Vec<_> = rest.iter().map(|frame| &frame.payload[..]).collect();
        assert!(sent.concat() == payload(1, 0, 30_000));
    }
}

async fn a_stream_dropped_before_it_is_accepted_still_delivers_its_bytes(sim: Sim) {
    let pair = HandlePair::<sansmux::Connection>::new(&sim).await;
    let mut near = Halves::from(pair.client.open().await.unwrap());
    send(&mut near.tx, 1, 50_000).await.unwrap();
    drop(near);
    sim.settle().await;
    let error = expect_cut(&mut accept(&pair.server).await.rx, 1, 50_000).await;
    assert_cause(&error, ErrorKind::Reset, Origin::Peer);
}
