//! Each guard stops its flood and names itself, and heavy honest traffic passes it.

use crate::http2::support::*;

pub(super) const BUDGET: u32 = 50;
pub(super) const MANY: u32 = 10 * BUDGET;

/// What passes these budgets passes the default ones too.
pub(super) fn strict<S: Role>() -> Peer<S> {
    let config = Config::default()
        .max_empty_frames(BUDGET)
        .max_peer_resets(BUDGET);
    Peer::with(config.max_provoked_resets(BUDGET), &[])
}

/// Repeats `round` until the connection fails, which has to be at the end of the budget.
#[track_caller]
fn assert_trips<S: Role>(
    peer: &mut Peer<S>,
    setter: &'static str,
    mut round: impl FnMut(&mut Peer<S>),
) {
    for count in 1..=BUDGET + 2 {
        round(peer);
        peer.output();
        if peer.is_shut_down {
            assert!(count > BUDGET, "tripped after {count}");
            return peer.assert_failed(ENHANCE_YOUR_CALM, setter);
        }
    }
    panic!("{setter} did not trip");
}

fn frames_that_carry_nothing_are_limited<S: Role>() {
    let mut floods = vec![
        Frame::data(1, ""),
        Frame::data(1, "").padded(3),
        Frame::priority(1, 0),
        Frame::priority(99, 0),
        Frame::new(0xff, 0, 0, "x"),
        Frame::settings(&[]),
    ];
    if !S::IS_CLIENT {
        floods.extend([
            Frame::priority_update(1, "u=1"),
            Frame::go_away(0, NO_ERROR),
        ]);
    }
    for frame in floods {
        let mut peer = strict::<S>();
        peer.stream();
        let round = |peer: &mut Peer<S>| peer.feed(std::slice::from_ref(&frame));
        assert_trips(&mut peer, "max_empty_frames", round);
    }
}

fn empty_frames_pass_among_useful_ones_or_spread_over_time<S: Role>() {
    let mut peer = strict::<S>();
    let (key, id) = peer.stream();
    for _ in 0..MANY {
        peer.exchange(&[Frame::data(id, [0; 100]), Frame::data(id, "")]);
        assert_eq!(peer.read_all(key).0.len(), 100);
    }
    for _ in 0..20 {
        peer.feed(&vec![Frame::priority(id, 0); BUDGET as usize / 2]);
        peer.wait(15 * SECOND);
    }
    peer.assert_unharmed();
}

fn unread_one_byte_frames_are_merged_and_trip_nothing<S: Role>() {
    let mut peer = Peer::<S>::new();
    let (key, id) = peer.stream();
    peer.feed(&vec![Frame::data(id, "x"); 50_000]);
    peer.assert_unharmed();
    let pieces = std::iter::from_fn(|| match peer.recv(key) {
        Poll::Ready(piece) => piece.unwrap().map(|piece| piece.len()),
        Poll::Pending => None,
    });
    let sizes: Vec<_> = pieces.collect();
    assert!(sizes.len() < 50 && sizes.iter().sum::<usize>() == 50_000);
}

fn replies_are_limited_only_while_they_are_not_read<S: Role>() {
    for frame in [Frame::ping(0), Frame::settings(&[])] {
        let mut peer = Peer::<S>::with(Config::default().max_owed_replies(100).unwrap(), &[]);
        for _ in 0..10 {
            assert_eq!(peer.exchange(&vec![frame.clone(); 100]).len(), 100);
        }
        peer.feed(&vec![frame; 101]);
        peer.assert_failed(ENHANCE_YOUR_CALM, "max_owed_replies");
    }
}

fn an_endless_header_block_is_cut_off<S: Role>() {
    for (fragment, setter) in [
        (0, "max_continuations"),
        (MAX_FRAME, "max_header_list_size"),
    ] {
        let mut frames = vec![Frame::new(CONTINUATION, 0, 1, vec![0; fragment]); 150];
        frames[0].kind = HEADERS;
        let verdict = ConnectionError(ENHANCE_YOUR_CALM, setter);
        Peer::<S>::new().judge_message(&frames, verdict).unwrap();
    }
}

fn the_largest_list_passes_in_small_fragments_time_after_time<S: Role>() {
    let mut peer = Peer::<S>::new();
    let used: usize = S::INBOUND.iter().map(|(n, v)| n.len() + v.len() + 32).sum();
    let value = "x".repeat(64 * 1024 - used - 33);
    for _ in 0..5 {
        let head = Frame::headers(peer.next_id, &plus(S::INBOUND, &[("a", &value)]));
        peer.judge_message(&head.fragments(1024), Tolerated)
            .unwrap();
    }
}

fn a_block_that_expands_hugely_ends_the_connection<S: Role>() {
    let entry = literal(0x40, "a", "x".repeat(4000));
    let bomb = [block(S::INBOUND), entry, vec![0x80 | 62; 10_000]].concat();
    let verdict = ConnectionError(ENHANCE_YOUR_CALM, "max_header_list_size");
    let frames = [Frame::new(HEADERS, END_HEADERS, 1, bomb)];
    Peer::<S>::new().judge_message(&frames, verdict).unwrap();
}

fn oversized_trailers_cost_only_their_stream<S: Role>() {
    let trailers = Frame::headers(1, &[("a", &"x".repeat(64 * 1024))]).end_stream();
    let verdict = StreamError(ENHANCE_YOUR_CALM, "max_header_list_size");
    check_on_open_stream::<S>([(trailers.fragments(MAX_FRAME), verdict)]);
}

fn malformed_heads_are_limited<S: Role>() {
    assert_trips(&mut strict::<S>(), "max_provoked_resets", |peer| {
        peer.head(&[Frame::headers(peer.next_id, &[("UPPER", "")])])
            .unwrap_err();
    });
}

fn a_malformed_head_passes_among_good_ones<S: Role>() {
    let mut peer = strict::<S>();
    for _ in 0..MANY {
        peer.head(&[Frame::headers(peer.next_id, &[("UPPER", "")])])
            .unwrap_err();
        let (key, _) = peer.stream();
        peer.release(key);
    }
    peer.output();
    peer.assert_unharmed();
}

fn frames_that_race_many_cancellations_are_no_abuse<S: Role>() {
    let mut peer = strict::<S>();
    for _ in 0..MANY / 100 {
        let streams = [(); 100].map(|()| peer.stream());
        streams.iter().for_each(|(key, _)| peer.release(*key));
        assert_eq!(of_kind(&peer.output(), RST_STREAM).count(), 100);
        for (_, id) in streams {
            let trailers = Frame::headers(id, &[("a", "b")]).end_stream();
            peer.feed(&[
                Frame::data(id, "late"),
                Frame::window_update(id, 1),
                trailers,
            ]);
        }
        peer.assert_unharmed();
    }
}

in_both_roles! {
    frames_that_carry_nothing_are_limited,
    empty_frames_pass_among_useful_ones_or_spread_over_time,
    unread_one_byte_frames_are_merged_and_trip_nothing,
    replies_are_limited_only_while_they_are_not_read,
    an_endless_header_block_is_cut_off,
    the_largest_list_passes_in_small_fragments_time_after_time,
    a_block_that_expands_hugely_ends_the_connection,
    oversized_trailers_cost_only_their_stream,
    malformed_heads_are_limited,
    a_malformed_head_passes_among_good_ones,
    frames_that_race_many_cancellations_are_no_abuse,
}

fn open_and_reset(server: &mut Server) {
    let id = server.next_id;
    server.feed(&[
        Frame::headers(id, GET).end_stream(),
        Frame::reset(id, CANCEL),
    ]);
}

#[test]
fn opening_and_resetting_in_a_loop_is_limited() {
    assert_trips(&mut strict(), "max_peer_resets", open_and_reset);
    assert_trips(
        &mut strict::<ServerSession>(),
        "max_peer_resets",
        |server| {
            let key = server.request(GET);
            server.feed(&[Frame::reset(server.next_id - 2, CANCEL)]);
            server.release(key);
        },
    );
}

#[test]
fn making_the_server_reset_valid_requests_in_a_loop_is_limited() {
    let provocations: [fn(u32) -> Frame; 4] = [
        |id| Frame::window_update(id, 0),
        |id| Frame::window_update(id, MAX_31_BITS),
        |id| Frame::priority(id, id),
        |id| Frame::data(id, "after the end"),
    ];
    for provocation in provocations {
        assert_trips(
            &mut strict::<ServerSession>(),
            "max_provoked_resets",
            |server| {
                let id = server.next_id;
                server.feed(&[Frame::headers(id, GET).end_stream(), provocation(id)]);
            },
        );
    }
}

#[test]
fn the_default_budgets_allow_a_burst_of_10000() {
    let mut server = Server::new();
    (0..10_000).for_each(|_| open_and_reset(&mut server));
    server.feed(&vec![Frame::priority(1, 0); 10_000]);
    server.assert_unharmed();
    open_and_reset(&mut server);
    server.assert_failed(ENHANCE_YOUR_CALM, "max_peer_resets");
}

#[test]
fn a_client_may_cancel_every_response_and_every_other_request() {
    let mut server: Server = strict();
    for _ in 0..MANY {
        let (key, id) = server.stream();
        server.feed(&[Frame::reset(id, CANCEL)]);
        server.release(key);
        open_and_reset(&mut server);
    }
    server.assert_unharmed();
}

#[test]
fn requests_that_were_reset_under_the_application_cannot_pile_up() {
    let mut server = Server::with(Config::default().max_peer_streams(10), &[]);
    let mut held = 0;
    for _ in 0..1000 {
        let id = server.next_id;
        server.feed(&[Frame::headers(id, GET)]);
        held += usize::from(server.accept().is_ready());
        server.exchange(&[Frame::reset(id, CANCEL)]);
    }
    assert_eq!(held, 10);
}

#[test]
fn a_server_may_refuse_or_reset_any_number_of_requests() {
    let mut client: Client = strict();
    for code in [REFUSED_STREAM, CANCEL].repeat(MANY as usize) {
        let key = client.request(GET);
        client.feed(&[Frame::reset(client.next_id - 2, code)]);
        client.release(key);
    }
    client.assert_unharmed();
}

#[test]
fn endless_informational_heads_are_limited() {
    let mut client = strict::<ClientSession>();
    client.request(GET);
    assert_trips(&mut client, "max_empty_frames", |client| {
        client.feed(&[Frame::headers(1, &[(":status", "103")])]);
    });
}

#[test]
fn an_oversized_request_gets_431_and_an_oversized_response_a_reset() {
    let long = "x".repeat(64 * 1024);
    let head = |base| Frame::headers(1, &plus(base, &[("a", &long)]));
    let mut server = Server::new();
    let error = server.head(&head(POST).fragments(MAX_FRAME)).unwrap_err();
    assert!(
        error.to_string().contains("max_header_list_size"),
        "{error}"
    );
    let frames = server.exchange(&[Frame::data(1, "x")]);
    assert!(frames[0].field(":status") == Some("431") && frames[0].ends_stream());
    assert_eq!(frames[1..], [Frame::reset(1, NO_ERROR)]);
    server
        .judge_message(&[Frame::headers(3, GET)], Tolerated)
        .unwrap();

    let verdict = StreamError(ENHANCE_YOUR_CALM, "max_header_list_size");
    Client::new()
        .judge_message(&head(OK).fragments(MAX_FRAME), verdict)
        .unwrap();
}
