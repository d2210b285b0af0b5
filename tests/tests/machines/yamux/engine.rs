//! Batching, scheduling, window growth and statistics.

use std::collections::VecDeque;
use std::task::Poll;
use std::time::Duration;

use sansmux::bytes::{Buf, Bytes, BytesMut};
use sansmux::yamux::{Config, Session};
use sansmux::{Action, Event, Machine, Streams, Time, Urgency};
use sansmux_tests::raw_yamux::{Frame, Kind, SYN};

use crate::yamux::support::*;

#[test]
fn a_flush_is_asked_for_after_the_last_partial_write_and_completes_the_streams() {
    let mut session = client();
    let key = session.open().unwrap();
    ready(session.write(key, b"payload")).unwrap();
    assert!(session.flush(key).is_pending());
    loop {
        let mut batch = next_batch(&mut session, NOW);
        assert!(
            session.poll_action(NOW).is_none(),
            "one action is out at a time"
        );
        batch.advance(5);
        let drained = !batch.has_remaining();
        session.write_done(NOW, batch);
        if drained {
            break;
        }
    }
    assert!(matches!(session.poll_action(NOW), Some(Action::NeedFlush)));
    assert_eq!(session.poll_event(), None);
    assert!(session.flush(key).is_pending());
    session.flush_done(NOW);
    assert_eq!(session.poll_event(), Some(Event::Flushed(key)));
    ready(session.flush(key)).unwrap();
}

#[test]
fn small_messages_of_many_streams_share_one_slice() {
    let mut session = client();
    // A batch is short until the transport has shown that it is fast.
    for _ in 0..2 {
        let key = session.open().unwrap();
        ready(session.send(key, &mut Bytes::from(vec![0; 256 << 10]))).unwrap();
    }
    sent(&mut session);
    for _ in 0..100 {
        let key = session.open().unwrap();
        ready(session.write(key, &[7; 64])).unwrap();
    }
    assert_eq!(
        next_batch(&mut session, NOW).chunk().len(),
        100 * (12 + 12 + 64)
    );
}

#[test]
fn large_bytes_pass_through_without_a_copy() {
    let payload = Bytes::from(vec![1; 50_000]);
    for vectored in [true, false] {
        let mut session = client();
        session.set_vectored(vectored);
        let key = session.open().unwrap();
        ready(session.send(key, &mut payload.clone())).unwrap();
        let batch = next_batch(&mut session, NOW);
        assert_eq!(
            batch
                .slices()
                .any(|slice| slice.as_ptr() == payload.as_ptr()),
            vectored
        );
        assert_eq!(batch.slices().count() == 1, !vectored);
    }

    let mut session = server();
    let block = Bytes::from(encoded(&[Frame::signal(1, SYN), Frame::data(1, &payload)]));
    session.receive_shared(NOW, block.clone(), block.len());
    let key = accept(&mut session);
    assert_eq!(
        ready(session.recv(key)).unwrap().unwrap().as_ptr(),
        block[24..].as_ptr()
    );
}

#[test]
fn unread_slices_pin_little_more_than_they_hold() {
    const BACKING: usize = 64 * 1024;
    let mut session = server();
    feed(&mut session, &[Frame::signal(1, SYN)]);
    let block = || Bytes::from(encoded(&[Frame::data(1, &[0; 4096])]));
    let blocks: Vec<_> = std::iter::repeat_with(block).take(64).collect();
    for block in &blocks {
        session.receive_shared(NOW, block.clone(), BACKING);
    }
    let pinned = blocks.iter().filter(|block| !block.is_unique()).count() * BACKING;
    assert!(
        pinned > 0 && pinned <= 2 * 64 * 4096 + 2 * BACKING,
        "{pinned}"
    );
}

#[test]
fn urgent_streams_go_first_equal_ones_take_turns_and_none_starves() {
    let mut session = client();
    let keys = [(); 3].map(|()| session.open().unwrap());
    sent(&mut session);
    feed(
        &mut session,
        &[1, 3, 5].map(|id| Frame::window_update(id, 1 << 30)),
    );
    for (key, urgency) in
        keys.into_iter()
            .zip([Urgency::LOWEST, Urgency::HIGHEST, Urgency::HIGHEST])
    {
        session.set_urgency(key, urgency);
        ready(session.send(key, &mut Bytes::from(vec![0; 2 << 20]))).unwrap();
    }
    let frames = sent(&mut session)
        .into_iter()
        .filter(|frame| frame.kind == Kind::Data);
    let turns: Vec<_> = frames.map(|frame| frame.stream).take(48).collect();
    let (lowest, highest): (Vec<_>, Vec<_>) = turns.iter().partition(|id| **id == 1);
    assert!(
        highest.windows(2).all(|pair: &[u32]| pair[0] != pair[1]),
        "{turns:?}"
    );
    assert!(
        turns[0] != 1 && (1..=6).contains(&lowest.len()),
        "{turns:?}"
    );
}

#[test]
fn short_messages_pass_bulk_turns_and_cannot_starve_them() {
    let mut session = client();
    let keys = [(); 101].map(|()| session.open().unwrap());
    sent(&mut session);
    for (index, key) in keys.into_iter().enumerate() {
        let len = if index == 0 { 256 << 10 } else { 4 << 10 };
        ready(session.send(key, &mut Bytes::from(vec![0; len]))).unwrap();
    }
    let turns: Vec<_> = sent(&mut session)
        .iter()
        .map(|frame| frame.stream)
        .collect();
    let waits: Vec<_> = turns.split(|id| *id == 1).map(<[_]>::len).collect();
    assert_eq!(waits[..7], [16, 16, 16, 16, 16, 16, 4]);
}

#[test]
fn short_messages_starve_no_bulk_stream_when_another_level_has_data() {
    for crowded in [Urgency::HIGHEST, Urgency::LOWEST] {
        let mut session = client();
        let keys = [(); 202].map(|()| session.open().unwrap());
        sent(&mut session);
        feed(
            &mut session,
            &[1, 3].map(|id| Frame::window_update(id, 1 << 30)),
        );
        for (index, key) in keys.into_iter().enumerate() {
            if index != 1 {
                session.set_urgency(key, crowded);
            }
            let len = [1 << 20, 32 << 20].get(index).unwrap_or(&1);
            ready(session.send(key, &mut Bytes::from(vec![0; *len]))).unwrap();
        }
        let frames = sent(&mut session);
        let of_level = frames.iter().filter(|frame| frame.stream != 3);
        assert_eq!(of_level.take_while(|frame| frame.stream != 1).count(), 16);
    }
}

/// Sends for three seconds over a link of 50 ms a round trip; gives the last second's bytes and the
/// final window. `link` and `reader` are in bytes a millisecond.
fn transfer(config: Config, link: usize, reader: usize) -> (u64, u64) {
    let (mut sender, mut receiver) = (client(), Session::server(config));
    let outbound = sender.open().unwrap();
    let piece = Bytes::from(vec![0; 64 * 1024]);
    let (mut backlog, mut forward, mut backward) =
        (BytesMut::new(), VecDeque::new(), VecDeque::new());
    let (mut inbound, mut last_second, mut sink) = (None, 0, vec![0; reader]);
    for ms in 0..3_000 {
        let now = Time::ZERO + Duration::from_millis(ms);
        while sender.send(outbound, &mut piece.clone()).is_ready() {}
        backlog.extend_from_slice(&output_at(&mut sender, now));
        forward.push_back(backlog.split_to(link.min(backlog.len())));
        backward.push_back(output_at(&mut receiver, now));
        if ms >= 25 {
            receiver.receive(now, &forward.pop_front().unwrap());
            sender.receive(now, &backward.pop_front().unwrap());
        }
        if let Poll::Ready(accepted) = receiver.accept() {
            inbound = accepted.unwrap();
        }
        if let Some(Poll::Ready(count)) = inbound.map(|key| receiver.read(key, &mut &mut sink[..]))
        {
            last_second += if ms >= 2_000 {
                count.unwrap() as u64
            } else {
                0
            };
        }
    }
    (
        last_second,
        receiver
            .stream_stats(inbound.unwrap())
            .unwrap()
            .receive_window,
    )
}

#[test]
fn a_window_grows_until_the_link_is_full_and_no_further() {
    let (rate, window) = transfer(Config::default(), 10_000, 1 << 20);
    assert!(rate > 9_900_000, "{rate}");
    assert!(window <= 2 << 20, "{window}");
}

#[test]
fn a_slow_reader_does_not_grow_its_window() {
    assert_eq!(transfer(Config::default(), 10_000, 500).1, 256 * 1024);
}

#[test]
fn growth_stops_at_the_budget() {
    let config = Config::default().receive_budget(100_000).unwrap();
    assert_eq!(transfer(config, 10_000, 1 << 20).1, 256 * 1024 + 100_000);
}

#[test]
fn statistics_count_bytes_streams_stalls_and_the_round_trip() {
    let (mut near, mut far) = (
        Session::client(Config::default().max_own_streams(1)),
        server(),
    );
    let key = near.open().unwrap();
    near.open().unwrap();
    ready(near.send(key, &mut Bytes::from(vec![0; 300_000]))).unwrap();
    let bytes = output_at(&mut near, NOW);
    far.receive(NOW, &bytes);
    near.receive(NOW + Duration::from_millis(7), &output_at(&mut far, NOW));

    let (stats, stream) = (near.stats(), near.stream_stats(key).unwrap());
    assert_eq!(
        (
            stats.own_streams,
            stats.waiting_to_open,
            stats.credit_stalls
        ),
        (1, 1, 1)
    );
    assert_eq!(
        (stats.bytes_sent, stats.queued_to_send),
        (bytes.len() as u64, 300_000 - 262_144)
    );
    assert_eq!(stats.round_trip_time, Some(Duration::from_millis(7)));
    assert_eq!(
        (stream.bytes_sent, stream.send_credit, stream.credit_stalls),
        (262_144, 0, 1)
    );
    let stats = far.stats();
    assert_eq!((stats.peer_streams, stats.waiting_for_accept), (1, 1));
    assert_eq!(
        (stats.bytes_received, stats.queued_to_read),
        (bytes.len() as u64, 262_144)
    );
}
