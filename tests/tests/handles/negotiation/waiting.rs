//! Flushes that are pending or fail, and peers that stay silent or go away.

use std::io;

use sansmux::testing::Sim;
use sansmux::{ErrorKind, Negotiated, Origin};
use sansmux_tests::handle_wire::HandleWire;
use sansmux_tests::harness::*;
use sansmux_tests::negotiation::{
    B, HEADER, PAYLOAD, dial, listen, request, tentacle_dial, tentacle_listen,
};
use sansmux_tests::{on_every_wire, scenarios};

use super::ends::*;

on_every_wire!(
    a_listener_succeeds_only_when_its_confirmation_is_flushed,
    a_listener_whose_dialer_has_gone_gets_protocol_and_payload,
    a_timeout_costs_only_its_stream,
    an_agreed_stream_outlives_the_timeout,
    a_reset_or_a_lost_connection_ends_the_wait,
    a_stream_dropped_while_negotiating_is_freed,
);
scenarios!(on_a_transport:
    a_listener_succeeds_only_when_its_confirmation_is_flushed_or_cannot_be = super::held_flush_on_a_transport,
    a_trickle_does_not_put_off_the_timeout = super::timeout_on_a_transport
);

async fn held_flush_on_a_transport(sim: Sim) {
    for flush_fails in [false, true] {
        let (mut near, far) = sim.link(faults(&sim));
        let (pipe, clock) = (far.outgoing(), sim.clock());
        pipe.hold_flushes(true);
        say(&mut near, &request()).await.unwrap();
        shut_down(&mut near).await;
        let listener = sim.spawn(async move { Negotiated::new(far, clock, &listen()).await });
        sim.settle().await;
        assert!(pipe.unflushed() > 0 && !listener.is_finished());

        if flush_fails {
            drop(near);
        }
        pipe.hold_flushes(false);
        let mut far = listener.await.unwrap();
        assert_eq!(pipe.unflushed() > 0, flush_fails);
        assert_eq!(far.agreement().protocol(), "/b");
        assert_eq!(read_to_end(&mut far).await.unwrap(), PAYLOAD);
    }
}

async fn a_listener_succeeds_only_when_its_confirmation_is_flushed<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = streams(&pair).await;
    sim.settle().await;
    pair.to_client.hold_flushes(true);
    near.send(request().into()).await.unwrap();
    let listener = sim.spawn(async move { (far.negotiate(&listen()).await, far) });
    sim.settle().await;
    assert!(pair.to_client.unflushed() > 0 && !listener.is_finished());

    pair.to_client.hold_flushes(false);
    let (agreement, _far) = listener.await;
    assert_eq!(agreement.unwrap().protocol(), "/b");
    pair.to_client.black_hole();
    assert_eq!(
        near.recv_exact(HEADER.len() + B.len()).await.unwrap(),
        [HEADER, B].concat()
    );
}

async fn a_listener_whose_dialer_has_gone_gets_protocol_and_payload<W: HandleWire>(sim: Sim) {
    for way in ["reset", "failed flush", "lost connection"] {
        for goes_first in [false, true] {
            let pair = HandlePair::<W>::new(&sim).await;
            let (mut near, mut far) = streams(&pair).await;
            near.send(request().into()).await.unwrap();
            sim.settle().await;
            pair.to_client.hold_flushes(true);
            let go = async || {
                match way {
                    "reset" => near.reset(),
                    "failed flush" => pair.to_client.fail_writes(io::ErrorKind::BrokenPipe),
                    _ => pair.client.abort(),
                }
                sim.settle().await;
            };
            if goes_first {
                go().await;
            }
            let listener = sim.spawn(async move { (far.negotiate(&listen()).await, far) });
            sim.settle().await;
            go().await;
            assert!(listener.is_finished(), "{way}, first: {goes_first}");
            let (agreement, mut far) = listener.await;
            assert_eq!(agreement.unwrap().protocol(), "/b");
            assert_eq!(far.recv_exact(PAYLOAD.len()).await.unwrap(), PAYLOAD);
        }
    }
}

async fn a_timeout_costs_only_its_stream<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let plans = [
        (listen(), 10),
        (dial(&["/b"]).timeout(SECOND).unwrap(), 1),
        (tentacle_dial(&["1"]), 10),
        (tentacle_listen("/p2p/1", &["1"]), 10),
    ];
    for (plan, seconds) in plans {
        let (near, mut far) = streams(&pair).await;
        sim.sleep(3 * SECOND).await;
        let start = sim.elapsed();
        assert_fails(
            far.negotiate(&plan).await,
            ErrorKind::TimedOut,
            Origin::Peer,
        );
        assert_eq!(sim.elapsed() - start, seconds * SECOND);
        near.wait_reset().await;
    }
    pair.assert_alive().await;
    pair.assert_nothing_held().await;
}

async fn an_agreed_stream_outlives_the_timeout<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = streams(&pair).await;
    // A lazy dialer's time starts only when its proposal leaves.
    near.negotiate(&dial(&["/b"]).lazy()).await.unwrap();
    sim.sleep(15 * SECOND).await;
    near.send(PAYLOAD.into()).await.unwrap();
    far.negotiate(&listen()).await.unwrap();
    sim.sleep(100 * SECOND).await;
    assert_eq!(far.recv_exact(PAYLOAD.len()).await.unwrap(), PAYLOAD);
    sim.spawn(echo(far.into()));
    round_trip(&sim, near.into(), 1, KIB).await;
}

async fn timeout_on_a_transport(sim: Sim) {
    sim.set_time_limit(HOUR);
    for plan in [listen(), dial(&["/b"]), dial(&["/b"]).lazy()] {
        let (near, mut far) = sim.link(faults(&sim));
        let (start, handle) = (sim.elapsed(), sim.clone());
        sim.spawn(async move {
            for byte in HEADER.chunks(1) {
                say(&mut far, byte).await?;
                handle.sleep(3 * SECOND).await;
            }
            io::Result::Ok(())
        });
        let outcome = async {
            Negotiated::new(near, sim.clock(), &plan)
                .await?
                .confirmed()
                .await
        };
        assert_fails(outcome.await, ErrorKind::TimedOut, Origin::Peer);
        assert_eq!(sim.elapsed() - start, 10 * SECOND);
    }
}

async fn a_reset_or_a_lost_connection_ends_the_wait<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    for kind in [ErrorKind::Reset, ErrorKind::ConnectionLost] {
        let (mut near, mut far) = streams(&pair).await;
        near.send(HEADER.into()).await.unwrap();
        let listener = sim.spawn(async move { far.negotiate(&listen()).await });
        sim.settle().await;
        match kind {
            ErrorKind::Reset => near.reset(),
            _ => pair.to_server.cut(Ok(())),
        }
        assert_eq!(listener.await.unwrap_err().kind(), kind);
    }
}

async fn a_stream_dropped_while_negotiating_is_freed<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    for plan in [listen(), dial(&["/b"]), dial(&["/b"]).lazy()] {
        let (mut near, far) = streams(&pair).await;
        sim.until_idle(near.negotiate(&plan)).await;
        drop(near);
        far.wait_reset().await;
    }
    pair.assert_nothing_held().await;
}
