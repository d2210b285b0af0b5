//! Heavy honest traffic, many times what a guard would allow of a flood, passes it.

use sansmux::http2::{ClientSession, Config, Headers, ServerSession};
use sansmux::negotiate::{Plan, Step};
use sansmux::{Machine, Streams, Time, yamux};
use sansmux_tests::by_hand::{output_at, ready};
use sansmux_tests::on_every_pure_wire;
use sansmux_tests::raw_http2::FrameExt;
use sansmux_tests::raw_http2::{Frame, encoded};

use crate::formula::{Bounded, Limits};
use crate::scripted_client::ScriptedClient;

const LIMIT: u32 = 20;
const STRICT: Limits = Limits {
    streams: 1,
    replies: LIMIT,
    frames: LIMIT,
};
const MANY: u32 = 50 * LIMIT;

on_every_pure_wire!(
    pings_pass_while_their_answers_are_read,
    every_stream_may_use_all_its_proposals,
);

fn pings_pass_while_their_answers_are_read<W: Bounded>() {
    let mut peer = ScriptedClient::<W>::new(STRICT);
    let burst = W::ping_frame().repeat(LIMIT as usize);
    for _ in 0..MANY {
        peer.feed(&burst);
        assert_eq!(peer.drain(), burst.len());
    }
}

fn every_stream_may_use_all_its_proposals<W: Bounded>() {
    let mut peer = ScriptedClient::<W>::new(STRICT);
    let plan = Plan::listen(["/b"]).unwrap().max_proposals(LIMIT);
    let refused = b"\x03/a\n".repeat(LIMIT as usize - 1);
    let dialog = [b"\x13/multistream/1.0.0\n", &refused[..], b"\x03/b\n"].concat();
    for round in 0..MANY {
        let (key, id) = peer.stream();
        if round == 0 {
            peer.feed(&W::huge_credit(id));
        }
        peer.server.negotiate(key, &plan).unwrap();
        peer.feed(&W::data_frame(id, &dialog));
        peer.drain();
        assert!(matches!(
            ready(peer.server.negotiation_step(key)),
            Ok(Step::Agreed(_))
        ));
        peer.release(key);
        peer.drain();
    }
    peer.assert_lives();
}

#[test]
fn yamux_refusals_pass_while_they_are_read() {
    let mut peer = ScriptedClient::<yamux::Session>::new(STRICT);
    peer.stream();
    for _ in 0..MANY {
        for _ in 0..LIMIT {
            peer.open();
        }
        peer.drain();
    }
    assert_eq!(peer.server.stats().refused_streams, u64::from(MANY * LIMIT));
    peer.assert_lives();
}

#[test]
fn a_priority_may_come_ahead_of_every_request() {
    let mut peer = ScriptedClient::<ServerSession>::new(STRICT);
    for id in (1..2 * MANY).step_by(2) {
        peer.feed(&encoded(&[Frame::priority_update(id, "u=1")]));
        let (key, _) = peer.stream();
        peer.release(key);
        peer.drain();
    }
    peer.assert_lives();
}

#[test]
fn every_response_may_follow_an_informational_head() {
    let mut client = ClientSession::new(Config::default().max_empty_frames(LIMIT));
    client.receive(Time::ZERO, &encoded(&[Frame::settings(&[])]));
    for id in (1..2 * MANY).step_by(2) {
        let key = client
            .open(Headers::request("GET", "http", "a", "/"))
            .unwrap();
        client.finish(key).unwrap();
        output_at(&mut client, Time::ZERO);
        let [hint, head] = ["103", "200"].map(|status| Frame::headers(id, &[(":status", status)]));
        client.receive(Time::ZERO, &encoded(&[hint, head.end_stream()]));
        assert_eq!(ready(client.response(key)).unwrap().status(), Some(200));
        client.release_send(key);
        client.release_recv(key);
    }
}
