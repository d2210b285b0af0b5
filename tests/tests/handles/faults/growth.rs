//! Whatever a peer can make grow has a bound, and nothing leaks.

use std::sync::Arc;

use bytes::Bytes;
use futures::AsyncWriteExt;
use sansmux::testing::Sim;
use sansmux::{ErrorKind, Origin, http2};
use sansmux_tests::defaults::{
    HIGH_WATERMARK, LINGER, LOW_WATERMARK, STALL_TIMEOUT, longest_pause,
};
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{Frame, INITIAL_WINDOW, Kind, RST, SYN};

use crate::faults::scripted::{Scripted, payload_len};

on_every_wire!(
    streams_that_end_by_any_route_free_their_slots_and_bytes,
    a_dropped_stream_without_credit_is_freed_at_the_stall_deadline,
    a_dropped_stream_that_is_read_slowly_is_not_cut_off,
    dropped_streams_that_wait_their_turn_on_a_slow_link_are_not_cut_off,
    unaccepted_streams_that_are_filled_and_reset_stay_within_the_stream_limit,
);
on_yamux!(
    a_huge_window_and_a_slow_reader_stay_within_the_watermarks,
    writes_stop_above_the_high_mark_and_resume_below_the_low_mark,
    an_open_and_reset_loop_leaves_nothing_behind,
    pings_whose_answers_are_never_read_end_at_a_named_limit,
    refusals_that_are_never_read_end_at_a_named_limit,
    empty_and_one_byte_frames_are_merged,
    a_first_frame_beyond_the_window_makes_no_stream,
);
on_http2!(
    a_huge_window_and_a_slow_link_stay_within_the_watermarks,
    an_open_and_reset_loop_ends_at_a_named_limit,
);

/// A payload whose `Arc` shows whether the library still holds it.
struct Tracked(Arc<[u8]>);

impl AsRef<[u8]> for Tracked {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

async fn streams_that_end_by_any_route_free_their_slots_and_bytes<W: HandleWire>(sim: Sim) {
    let finish: fn(&mut Halves) = |end| drop(end.tx.finish());
    let endings = [finish, |end| end.tx.reset(), |_| ()];
    let pair = HandlePair::<W>::new(&sim).await;
    pair.client.set_max_own_streams(1);
    let message: Arc<[u8]> = vec![0; 20 * KIB].into();
    for route in 0..3 * 3 * 2 * 2 {
        let (near, far) = pair.stream().await;
        let mut ends = [(near, endings[route % 3]), (far, endings[route / 3 % 3])];
        ends.rotate_left(route / 9 % 2);
        for (end, _) in &mut ends {
            let tracked = Bytes::from_owner(Tracked(Arc::clone(&message)));
            end.tx.send(tracked).await.unwrap();
        }
        for (mut end, ending) in ends {
            ending(&mut end);
            drop(end);
            if route >= 18 {
                sim.settle().await;
            }
        }
        pair.assert_nothing_held().await;
        assert_eq!(Arc::strong_count(&message), 1, "route {route}");
    }
}

async fn a_dropped_stream_without_credit_is_freed_at_the_stall_deadline<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    pair.client.set_max_own_streams(1);
    let (mut near, far) = pair.stream().await;
    fill(&sim, &mut near.tx, 1).await;
    near.tx.finish().unwrap();
    drop(near);

    let _next = pair.client.open().await.unwrap();
    assert_cause(
        &far.tx.wait_reset().await.unwrap(),
        ErrorKind::Reset,
        Origin::Peer,
    );
    let stats = pair.client.stats();
    assert_eq!(sim.elapsed(), longest_pause(&stats));
    assert_eq!((stats.stalled_streams, stats.queued_to_send), (1, 0));
}

async fn a_dropped_stream_that_is_read_slowly_is_not_cut_off<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = pair.stream().await;
    near.tx.send(payload(1, 0, 2 * MIB)).await.unwrap();
    near.tx.finish().unwrap();
    drop(near);

    let mut received = vec![0; 2 * MIB];
    for part in received.chunks_mut(256 * KIB) {
        sim.sleep(STALL_TIMEOUT / 2).await;
        futures::AsyncReadExt::read_exact(far.rx.half(), part)
            .await
            .unwrap();
    }
    assert!(received == payload(1, 0, 2 * MIB));
    expect_whole(&mut far.rx, 1, 0).await;
}

async fn a_huge_window_and_a_slow_reader_stay_within_the_watermarks(sim: Sim) {
    let mut end = Scripted::over(&sim, Role::Client, faults(&sim).capacity(KIB)).await;
    let mut stream = end.open().await;
    end.wait_for(SYN).await;
    end.send([Frame::window_update(1, 1 << 30)]).await;
    let (before, block) = (end.to_peer.written(), vec![0; 4 * MIB]);
    let mut accepted = 0;
    for _ in 0..40 {
        while let Some(written) = sim.until_idle(stream.tx.write(&block)).await {
            accepted += written.unwrap();
            let held = accepted.saturating_sub((end.to_peer.written() - before) as usize);
            assert!(held <= HIGH_WATERMARK + 1, "{held} bytes are held");
        }
        let read_to = end.to_peer.written() + 32 * KIB as u64;
        while end.to_peer.written() < read_to {
            end.peer.recv().await.unwrap().unwrap();
        }
    }
    assert!(accepted > HIGH_WATERMARK + 1, "writing never resumed");
}

async fn writes_stop_above_the_high_mark_and_resume_below_the_low_mark(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Client).await;
    let mut stream = end.open().await;
    send(&mut stream.tx, 1, INITIAL_WINDOW).await.unwrap();
    assert_eq!(payload_len(&end.frames().await), INITIAL_WINDOW);
    send(&mut stream.tx, 1, HIGH_WATERMARK - 1).await.unwrap();
    stream.tx.send(vec![0; MIB].into()).await.unwrap();
    let queued = HIGH_WATERMARK - 1 + MIB;
    assert_eq!(end.connection.stats().queued_to_send as usize, queued);

    let writer = sim.spawn(send_and_finish(stream.tx, 1, 1));
    end.send([Frame::window_update(1, (queued - LOW_WATERMARK) as u32)])
        .await;
    assert_eq!(payload_len(&end.frames().await), queued - LOW_WATERMARK);
    assert!(!writer.is_finished());
    end.send([Frame::window_update(1, 1)]).await;
    writer.await;
}

async fn unaccepted_streams_that_are_filled_and_reset_stay_within_the_stream_limit<
    W: HandleWire,
>(
    sim: Sim,
) {
    let pair = HandlePair::<W>::new(&sim).await;
    pair.server.set_max_peer_streams(4);
    for _ in 0..40 {
        let mut stream = pair.client.open().await.unwrap();
        stream
            .tx
            .send(vec![0; INITIAL_WINDOW].into())
            .await
            .unwrap();
        stream.tx.flush().await.unwrap();
        stream.tx.reset();
        sim.settle().await;
        assert!(open_streams(&pair.server) <= 4);
        assert!(pair.server.stats().queued_to_read as usize <= 4 * INITIAL_WINDOW);
    }
    let _live = pair.client.open().await.unwrap();
    sim.settle().await;
    let stats = pair.server.stats();
    assert_eq!(stats.refused_streams, 0, "dead streams kept a live one out");
    assert_eq!(
        stats.discarded_streams + u64::from(stats.waiting_for_accept),
        41
    );
}

async fn an_open_and_reset_loop_leaves_nothing_behind(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Server).await;
    let ids = (1..20_000).step_by(2);
    end.send(ids.flat_map(|id| [Frame::signal(id, SYN), Frame::signal(id, RST)]))
        .await;
    assert_eq!(end.frames().await, []);
    assert_holds_nothing(&end.connection);
    assert!(sim.until_idle(end.connection.accept()).await.is_none());
}

/// Sends more frames that need a reply than the connection will owe, and reads nothing.
async fn expect_reply_limit(sim: &Sim, frame: fn(u32) -> Frame) {
    sim.set_time_limit(LINGER);
    let mut end = Scripted::over(sim, Role::Server, faults(sim).capacity(4 * KIB)).await;
    end.connection.set_max_peer_streams(0);
    // The connection may end before the last of them is taken.
    let _ = end.peer.send((0..100_000).map(frame)).await;
    let error = end.driver.await.unwrap_err();
    assert_cause(&error, ErrorKind::LimitExceeded, Origin::Peer);
    assert!(error.to_string().contains("replies"), "{error}");
}

async fn pings_whose_answers_are_never_read_end_at_a_named_limit(sim: Sim) {
    expect_reply_limit(&sim, Frame::ping).await;
}

async fn refusals_that_are_never_read_end_at_a_named_limit(sim: Sim) {
    expect_reply_limit(&sim, |index| Frame::signal(2 * index + 1, SYN)).await;
}

async fn empty_and_one_byte_frames_are_merged(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Server).await;
    let bytes = payload(1, 0, 20_000);
    end.send([Frame::signal(1, SYN)]).await;
    end.send(
        bytes
            .chunks(1)
            .flat_map(|byte| [Frame::data(1, byte), Frame::data(1, &[])]),
    )
    .await;
    assert_eq!(end.frames().await, []);

    let mut stream = accept(&end.connection).await;
    let mut chunks = Vec::new();
    while let Some(chunk) = sim.until_idle(stream.rx.recv()).await {
        chunks.push(chunk.unwrap().unwrap());
    }
    assert!(chunks.concat() == bytes);
    assert!(chunks.len() <= 20, "kept as {} chunks", chunks.len());
}

async fn a_first_frame_beyond_the_window_makes_no_stream(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Server).await;
    end.send([Frame::header(Kind::Data, SYN, 1, INITIAL_WINDOW as u32 + 1)])
        .await;
    assert_fails(
        end.connection.accept().await,
        ErrorKind::Protocol,
        Origin::Peer,
    );
    assert_eq!(end.frames().await, [Frame::go_away(1)]);
    assert_holds_nothing(&end.connection);
}

async fn dropped_streams_that_wait_their_turn_on_a_slow_link_are_not_cut_off<W: HandleWire>(
    sim: Sim,
) {
    sim.set_time_limit(HOUR);
    let link = faults(&sim).capacity(4 * KIB).bandwidth(5000);
    let pair = HandlePair::<W>::over(&sim, link).await;
    let mut receivers = Vec::new();
    for (pattern, (near, far)) in (0..).zip(pair.streams(12).await) {
        send_and_finish(near.tx, pattern, 64 * KIB).await;
        receivers.push((pattern, far));
    }
    for (pattern, far) in &mut receivers {
        expect_whole(&mut far.rx, *pattern, 64 * KIB).await;
    }
    assert!(sim.elapsed() > 2 * STALL_TIMEOUT);
}

async fn a_huge_window_and_a_slow_link_stay_within_the_watermarks(sim: Sim) {
    let link = faults(&sim).capacity(KIB);
    let pair = HandlePair::configured_over(&sim, one_window(1 << 30), link).await;
    let (mut near, _far) = pair.stream().await;
    let block = vec![0; 4 * MIB];
    let mut accepted = 0;
    for _ in 0..3 {
        pair.to_server.stall(true);
        while let Some(written) = sim.until_idle(near.tx.write(&block)).await {
            accepted += written.unwrap();
            let held = accepted.saturating_sub(pair.to_server.written() as usize);
            assert!(held <= HIGH_WATERMARK + 1, "{held} bytes are held");
        }
        pair.to_server.stall(false);
        sim.settle().await;
    }
    assert!(accepted >= 3 * HIGH_WATERMARK, "writing never resumed");
}

async fn an_open_and_reset_loop_ends_at_a_named_limit(sim: Sim) {
    let config = http2::Config::default().max_peer_resets(100);
    let pair = HandlePair::configured(&sim, config).await;
    let mut opened = 0;
    while let Ok(stream) = pair.client.open().await {
        sim.settle().await;
        drop(stream);
        sim.settle().await;
        assert_holds_nothing(&pair.server);
        opened += 1;
        assert!(opened <= 101);
    }
    assert!(opened >= 100, "it ended after {opened}");
    let error = pair.server_driver.await.unwrap_err();
    assert_cause(&error, ErrorKind::LimitExceeded, Origin::Peer);
    assert!(error.to_string().contains("max_peer_resets"), "{error}");
    let heard = pair.client_driver.await.unwrap_err();
    assert_eq!(heard.code(), Some(http2::code::ENHANCE_YOUR_CALM));
}
