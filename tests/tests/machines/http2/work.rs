//! Frames that achieve nothing are charged for their work, and honest traffic that looks like them is not.

use sansmux_tests::hoarder::REFERENCES;

use super::guards::{BUDGET, MANY, strict};
use crate::http2::support::*;

/// How many times `frames` pass before they end the connection.
#[track_caller]
fn rounds_until_cut_off<S: Role>(peer: &mut Peer<S>, frames: &[Frame]) -> u32 {
    let rounds = (0..1_000_000).find(|_| {
        peer.exchange(frames);
        peer.is_shut_down
    });
    peer.assert_failed(ENHANCE_YOUR_CALM, "max_empty_frames");
    rounds.unwrap()
}

/// A head whose last field becomes a table entry of 4,000 bytes.
fn head_with_entry<S: Role>(id: u32, name: &str) -> Frame {
    let fields = [block(S::INBOUND), literal(0x40, name, [b'x'; 4000])].concat();
    Frame::new(HEADERS, END_HEADERS, id, fields)
}

/// Stream 1 has made that entry, and has had the one answer that a closed stream gets.
fn with_closed_stream<S: Role>(mut peer: Peer<S>) -> Peer<S> {
    let (key, _) = peer.head(&[head_with_entry::<S>(1, "a")]).unwrap();
    peer.feed(&[Frame::reset(1, CANCEL)]);
    peer.release(key);
    peer.exchange(&[Frame::data(1, "x")]);
    peer
}

fn header_lists_on_a_closed_stream_count_by_their_decoded_size<S: Role>() {
    let flood = [Frame::new(HEADERS, END_HEADERS, 1, REFERENCES)];
    let rounds = rounds_until_cut_off(&mut with_closed_stream(Peer::<S>::new()), &flood);
    // Each list decodes to 63 KiB, and the default allows 10,000 KiB.
    assert!((150..160).contains(&rounds), "{rounds}");
}

fn data_on_a_closed_stream_counts_and_earns_nothing<S: Role>() {
    let dead = Frame::data(1, "x");
    for flood in [vec![dead.clone()], vec![Frame::settings(&[]), dead]] {
        let rounds = rounds_until_cut_off(&mut with_closed_stream(strict::<S>()), &flood);
        assert!(rounds <= BUDGET / flood.len() as u32, "{rounds}");
    }
}

fn answers_to_nothing_are_limited<S: Role>() {
    let floods = [
        Frame::window_update(0, 1),
        Frame::window_update(1, 1),
        Frame::reset(1, CANCEL),
        Frame::ping(99).with(ACK),
    ];
    for frame in floods {
        let mut peer = with_closed_stream(strict::<S>());
        let rounds = rounds_until_cut_off(&mut peer, &[frame]);
        // Two answers are free for each byte that the machine has sent.
        assert!(rounds < MANY, "{rounds}");
    }
}

fn frames_on_a_stream_that_we_reset_are_free_up_to_its_credit<S: Role>() {
    let window = Config::default().stream_window(65_535, 65_535).unwrap();
    let mut peer = Peer::<S>::with(window.max_empty_frames(BUDGET), &[]);
    let (key, id) = peer.stream();
    peer.release(key);
    peer.output();
    peer.exchange(&vec![Frame::data(id, [0; 10]); 6553]);
    peer.assert_unharmed();
    let rounds = rounds_until_cut_off(&mut peer, &[Frame::data(id, [0; 1000])]);
    assert!(rounds < MANY, "{rounds}");
}

fn our_reset_excuses_only_a_few_frames_without_payload<S: Role>() {
    for frame in [Frame::data(1, ""), Frame::headers(1, &[("a", "b")])] {
        let mut peer = strict::<S>();
        let (key, _) = peer.stream();
        peer.release(key);
        peer.output();
        let rounds = rounds_until_cut_off(&mut peer, &[frame]);
        assert!(rounds <= BUDGET + 4, "{rounds}");
    }
}

fn a_reader_may_return_credit_byte_by_byte<S: Role>() {
    let mut peer = strict::<S>();
    let (key, id) = peer.stream();
    peer.put(key, [0; 20_000]);
    assert_eq!(data_len(&peer.output()), 20_000);
    for _ in 0..20_000 {
        peer.feed(&[Frame::window_update(id, 1), Frame::window_update(0, 1)]);
    }
    peer.assert_unharmed();
}

fn a_body_may_come_in_frames_of_one_byte<S: Role>() {
    let mut peer = strict::<S>();
    let (key, id) = peer.stream();
    for _ in 0..1000 {
        peer.exchange(&vec![Frame::data(id, "x"); 100]);
        assert_eq!(peer.read_all(key).0, [b'x'; 100]);
    }
    peer.assert_unharmed();
}

fn every_message_may_have_large_cookies<S: Role>() {
    let mut peer = strict::<S>();
    let (key, _) = peer.head(&[head_with_entry::<S>(1, "cookie")]).unwrap();
    peer.release(key);
    let fields = [
        block(S::INBOUND),
        REFERENCES[..1].to_vec(),
        literal(0, "cookie", [b'y'; 12_000]),
    ];
    for _ in 0..MANY {
        let frame = Frame::new(HEADERS, END_HEADERS, peer.next_id, fields.concat());
        let (key, head) = peer.head(&[frame]).unwrap();
        let cookies = head.iter().filter(|field| field.name == b"cookie");
        assert!(cookies.map(|field| field.value.len()).eq([4000, 12_000]));
        peer.release(key);
        peer.output();
    }
    peer.assert_unharmed();
}

in_both_roles! {
    our_reset_excuses_only_a_few_frames_without_payload,
    header_lists_on_a_closed_stream_count_by_their_decoded_size,
    data_on_a_closed_stream_counts_and_earns_nothing,
    answers_to_nothing_are_limited,
    frames_on_a_stream_that_we_reset_are_free_up_to_its_credit,
    a_reader_may_return_credit_byte_by_byte,
    a_body_may_come_in_frames_of_one_byte,
    every_message_may_have_large_cookies,
}

#[test]
fn a_client_may_cancel_requests_whose_large_responses_are_under_way() {
    let mut client: Client = strict();
    let cookie = "x".repeat(8000);
    for _ in 0..MANY / 100 {
        let first = client.next_id;
        let keys = [(); 100].map(|()| client.request(GET));
        keys.into_iter().for_each(|key| client.release(key));
        client.output();
        for id in (first..client.next_id).step_by(2) {
            client.feed(&[Frame::headers(id, &plus(OK, &[("set-cookie", &cookie)]))]);
            client.exchange(&body(id, 60_000));
        }
        client.assert_unharmed();
    }
}
