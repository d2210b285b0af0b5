//! A dialer that does not wait for the confirmation.

use futures::AsyncWriteExt;
use sansmux::testing::{Faults, Sim};
use sansmux::{ErrorKind, Negotiated, Origin};
use sansmux_tests::handle_wire::HandleWire;
use sansmux_tests::harness::*;
use sansmux_tests::negotiation::{B, ECHO, HEADER, NA, PAYLOAD, dial, lazy, listen, opening};
use sansmux_tests::{on_every_wire, scenarios};

use super::ends::*;

on_every_wire!(
    the_proposal_leaves_at_the_first_read_flush_finish_or_wait,
    a_request_and_its_finish_do_not_wait_for_the_confirmation,
    a_refusal_is_reported_though_the_payload_looks_like_a_proposal,
    a_dialer_that_only_writes_can_learn_of_a_refusal,
    a_listener_names_what_it_refused_however_the_dialer_gives_up,
    a_payload_of_many_windows_follows_the_proposal,
);
scenarios!(on_a_transport:
    header_proposal_and_payload_leave_in_one_write = super::one_write_on_a_transport,
    the_proposal_leaves_at_the_first_read_flush_shutdown_or_wait = super::first_use_of_a_transport,
    a_request_and_its_end_do_not_wait_and_a_refusal_is_reported = super::refusal_on_a_transport,
    a_refusal_is_sent_though_the_payload_fails_the_listener = super::malformed_payload_on_a_transport
);

async fn the_proposal_leaves_at_the_first_read_flush_finish_or_wait<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    for first_use in ["recv", "peek", "flush", "finish", "confirmed"] {
        let (mut near, mut far) = streams(&pair).await;
        near.negotiate(&lazy()).await.unwrap();
        assert!(sim.until_idle(far.peek(1)).await.is_none());
        match first_use {
            "recv" => assert!(sim.until_idle(near.recv()).await.is_none()),
            "peek" => assert!(sim.until_idle(near.peek(1)).await.is_none()),
            "flush" => near.flush().await.unwrap(),
            "finish" => near.finish().unwrap(),
            _ => assert!(sim.until_idle(near.confirmed()).await.is_none()),
        }
        assert_eq!(
            far.negotiate(&listen()).await.unwrap().protocol(),
            "/echo/1.0.0"
        );
        near.confirmed().await.unwrap();
    }
}

async fn a_request_and_its_finish_do_not_wait_for_the_confirmation<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = streams(&pair).await;
    near.negotiate(&lazy()).await.unwrap();
    near.write_all(PAYLOAD).await.unwrap();
    near.close().await.unwrap();
    assert_eq!(far.recv_to_end(100).await.unwrap(), opening());

    far.write_all(&[HEADER, ECHO, b"reply"].concat())
        .await
        .unwrap();
    far.finish().unwrap();
    assert_eq!(near.recv_to_end(100).await.unwrap(), "reply");
}

async fn a_refusal_is_reported_though_the_payload_looks_like_a_proposal<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = streams(&pair).await;
    near.negotiate(&dial(&["/other"]).lazy()).await.unwrap();
    near.write_all(B).await.unwrap();
    sim.spawn(async move { (far.negotiate(&listen()).await, drain(&mut far).await) });
    for _ in 0..2 {
        assert_fails(near.recv().await, ErrorKind::Unsupported, Origin::Peer);
    }
    assert_fails(
        near.send(B.into()).await,
        ErrorKind::Unsupported,
        Origin::Peer,
    );
    drop(near);
    pair.assert_nothing_held().await;
}

async fn a_dialer_that_only_writes_can_learn_of_a_refusal<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    for (name, expected) in [("/b", Ok(())), ("/other", Err(ErrorKind::Unsupported))] {
        // A listener takes these for a malformed proposal, and for the start of one.
        for payload in [&b"\x00"[..], b"hello"] {
            let (mut near, mut far) = streams(&pair).await;
            near.negotiate(&dial(&[name]).lazy()).await.unwrap();
            let (mut tx, rx) = near.into_split();
            drop(rx);
            tx.write_all(payload).await.unwrap();
            tx.finish().unwrap();
            let listener = sim.spawn(async move { (far.negotiate(&listen()).await, far) });
            let confirmed = tx.confirmed().await;
            assert_eq!(confirmed.map(drop).map_err(|error| error.kind()), expected);
            assert_eq!(listener.await.0.is_ok(), expected.is_ok());
        }
    }
    pair.assert_nothing_held().await;
}

async fn a_listener_names_what_it_refused_however_the_dialer_gives_up<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let plan = dial(&["/other"]);
    for (plan, finishes) in [
        (plan.clone(), false),
        (plan.clone().lazy(), false),
        (plan.lazy(), true),
    ] {
        let (mut near, mut far) = streams(&pair).await;
        let listener = sim.spawn(async move { far.negotiate(&listen()).await });
        if near.negotiate(&plan).await.is_ok() {
            near.write_all(b"hello").await.unwrap();
            if finishes {
                near.finish().unwrap();
            }
        }
        let error = listener.await.unwrap_err();
        assert_cause(&error, ErrorKind::Unsupported, Origin::Peer);
        assert!(error.to_string().contains("/other"), "{error}");
    }
}

async fn a_payload_of_many_windows_follows_the_proposal<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = streams(&pair).await;
    near.negotiate(&lazy()).await.unwrap();
    sim.spawn(async move {
        far.negotiate(&listen()).await.unwrap();
        echo(far.into()).await;
    });
    round_trip(&sim, near.into(), 1, 2 * MIB).await;
    pair.assert_nothing_held().await;
}

async fn one_write_on_a_transport(sim: Sim) {
    // Without short writes, each call shows in the count of bytes.
    let (near, mut far) = sim.link(faults(&sim).short_io(false));
    let pipe = near.outgoing();
    let mut near = Negotiated::new(near, sim.clock(), &lazy()).await.unwrap();
    assert_eq!(pipe.written(), 0);
    write(&mut near, PAYLOAD).await.unwrap();
    let flush = sim.spawn(async move { say(&mut near, b"").await });
    while !flush.is_finished() {
        assert!([0, opening().len() as u64].contains(&pipe.written()));
        sim.yield_now().await;
    }
    assert_eq!(read_to_end(&mut far).await.unwrap(), opening());
}

async fn first_use_of_a_transport(sim: Sim) {
    for first_use in ["read", "flush", "shutdown", "confirmed"] {
        let (near, far) = sim.link(faults(&sim));
        let mut near = Negotiated::new(near, sim.clock(), &lazy()).await.unwrap();
        match first_use {
            "read" => assert!(sim.until_idle(read_to_end(&mut near)).await.is_none()),
            "flush" => say(&mut near, b"").await.unwrap(),
            "shutdown" => shut_down(&mut near).await,
            _ => assert!(sim.until_idle(near.confirmed()).await.is_none()),
        }
        let far = Negotiated::new(far, sim.clock(), &listen()).await.unwrap();
        assert_eq!(far.agreement().protocol(), "/echo/1.0.0");
        near.confirmed().await.unwrap();
    }
}

async fn malformed_payload_on_a_transport(sim: Sim) {
    let (near, far) = sim.link(faults(&sim));
    let clock = sim.clock();
    let listener = sim.spawn(async move { Negotiated::new(far, clock, &listen()).await });
    let mut near = Negotiated::new(near, sim.clock(), &dial(&["/other"]).lazy())
        .await
        .unwrap();
    write(&mut near, b"\x00").await.unwrap();
    assert_fails(near.confirmed().await, ErrorKind::Unsupported, Origin::Peer);
    assert_fails(listener.await, ErrorKind::Protocol, Origin::Peer);
}

async fn refusal_on_a_transport(sim: Sim) {
    let (near, mut far) = sim.link(Faults::default());
    let mut near = Negotiated::new(near, sim.clock(), &lazy()).await.unwrap();
    say(&mut near, PAYLOAD).await.unwrap();
    shut_down(&mut near).await;
    assert_eq!(read_to_end(&mut far).await.unwrap(), opening());

    say(&mut far, &[HEADER, NA, B].concat()).await.unwrap();
    assert_fails(near.confirmed().await, ErrorKind::Unsupported, Origin::Peer);
    let error = inner(read_to_end(&mut near).await.unwrap_err());
    assert_cause(&error, ErrorKind::Unsupported, Origin::Peer);
}
