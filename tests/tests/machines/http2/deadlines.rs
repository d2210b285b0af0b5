//! A peer that satisfies keep-alive still has to finish a header block, and to acknowledge SETTINGS.

use crate::http2::support::*;

/// Sends `drip` this often until the connection ends, for a day at most. Gives the seconds that it lived.
fn drip_until_the_end<S: Role>(peer: &mut Peer<S>, period: u32, drip: &[u8]) -> u32 {
    let mut seconds = 0;
    while !peer.is_shut_down && seconds < 86_400 {
        peer.wait(SECOND);
        seconds += 1;
        if seconds % period == 0 {
            peer.feed_bytes(drip);
        }
    }
    seconds
}

#[track_caller]
fn assert_timed_out<S: Role>(peer: &mut Peer<S>, code: u32, words: &str) {
    let last = peer.log.last().unwrap();
    assert_eq!((last.kind, last.word(1)), (GOAWAY, code));
    peer.receive_eof();
    let error = peer.outcome().unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!(error.to_string().contains(words), "{error}");
}

/// A machine that expects a head on stream 1.
fn expecting<S: Role>() -> Peer<S> {
    let mut peer = Peer::<S>::new();
    if S::IS_CLIENT {
        S::give_head(&mut peer, headers(POST)).unwrap();
        peer.output();
    }
    peer
}

fn a_header_block_that_drips_is_cut_off<S: Role>() {
    let open_block = encoded(&[Frame::new(HEADERS, 0, 1, block(S::INBOUND))]);
    let long_frame = encoded(&[Frame::new(HEADERS, END_HEADERS, 1, [0; 9000])]);
    let fragment = encoded(&[Frame::new(CONTINUATION, 0, 1, [0])]);
    for (start, drip) in [(&open_block[..], &fragment[..]), (&long_frame[..10], &[0])] {
        let mut peer = expecting::<S>();
        peer.feed_bytes(start);
        let seconds = drip_until_the_end(&mut peer, 45, drip);
        assert!((60..=62).contains(&seconds), "{seconds}");
        assert_timed_out(&mut peer, ENHANCE_YOUR_CALM, "header block");
    }
}

fn the_largest_header_block_passes_at_8_kbit_a_second<S: Role>() {
    let mut peer = expecting::<S>();
    let head = Frame::headers(1, &plus(S::INBOUND, &[("a", &"x".repeat(65_000))]));
    for piece in encoded(&head.fragments(MAX_FRAME)).chunks(1000) {
        peer.wait(SECOND);
        peer.feed_bytes(piece);
    }
    peer.answer_pings();
    peer.exchange(&[Frame::data(1, "x")]);
    assert_eq!(peer.stats().queued_to_read, 1);
    peer.assert_unharmed();
}

fn a_read_that_always_ends_within_a_block_is_no_slow_block<S: Role>() {
    let mut peer = Peer::<S>::new();
    let mut rest = Vec::new();
    for _ in 0..100 {
        peer.feed_bytes(&rest);
        let (_, id) = peer.stream();
        peer.answer_pings();
        rest = encoded(&[Frame::headers(id, &[("a", "b")]).end_stream()]);
        peer.feed_bytes(rest.drain(..10).as_slice());
        peer.wait(10 * SECOND);
    }
    peer.feed_bytes(&rest);
    peer.assert_unharmed();
}

fn settings_that_are_never_acknowledged_end_the_connection<S: Role>() {
    let mut peer = Peer::<S>::greeted(Config::default(), &[]);
    let seconds = drip_until_the_end(&mut peer, 45, &encoded(&[Frame::ping(1)]));
    assert!((360..=362).contains(&seconds), "{seconds}");
    assert_timed_out(&mut peer, SETTINGS_TIMEOUT, "SETTINGS");
}

fn no_deadline_stays_due_after_its_tick<S: Role>() {
    let endless_close = Config::default().close_timeout(Duration::MAX).unwrap();
    for (config, has_acknowledged) in [
        (Config::default(), false),
        (endless_close.max_age(30 * SECOND).unwrap(), true),
    ] {
        let mut peer = Peer::<S>::greeted(config, &[]);
        if has_acknowledged {
            peer.feed(&[Frame::settings_ack()]);
        }
        peer.stream();
        // No action is carried out, as when the transport is blocked.
        for second in 1..400 {
            let now = sansmux::Time::ZERO + second * SECOND;
            peer.receive(now, &encoded(&[Frame::ping(1)]));
            peer.tick(now);
            assert!(peer.deadline().is_none_or(|at| at > now), "{second}");
        }
    }
}

fn an_acknowledgement_may_wait_for_minutes_behind_other_frames<S: Role>() {
    let mut peer = Peer::<S>::greeted(Config::default(), &[]);
    for second in 0..3600 {
        peer.wait(SECOND);
        peer.exchange(&[Frame::ping(second)]);
        peer.answer_pings();
        if second == 300 {
            peer.feed(&[Frame::settings_ack()]);
        }
    }
    peer.assert_unharmed();
}

in_both_roles! {
    no_deadline_stays_due_after_its_tick,
    a_header_block_that_drips_is_cut_off,
    the_largest_header_block_passes_at_8_kbit_a_second,
    a_read_that_always_ends_within_a_block_is_no_slow_block,
    settings_that_are_never_acknowledged_end_the_connection,
    an_acknowledgement_may_wait_for_minutes_behind_other_frames,
}
