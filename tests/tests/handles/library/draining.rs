//! Learning that a connection takes no new streams, and closing one whose transport has no half-close.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::task::{Context, Poll};

use sansmux::testing::{End, Pair, Sim};
use sansmux::yamux::{Config, Session};
use sansmux::{Connection, ErrorKind, Event, Origin, Streams, Transport};
use sansmux_tests::handle_wire::{HandleWire, Http};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{Frame, RawPeer};

#[test]
fn a_yamux_go_away_shows_with_no_open_and_no_end_of_input() {
    run(async |sim| {
        let (near, far) = sim.link(faults(&sim));
        let (client, driver) = Connection::client(near, sim.clock(), Config::default());
        sim.spawn(driver);
        let mut clone = client.clone();
        let polled = sim.spawn(async move { poll_fn(|cx| clone.poll_draining(cx)).await });
        let mut peer = RawPeer::yamux(&sim, far);
        peer.drain_answering().await.unwrap();
        assert!(!client.is_draining() && !polled.is_finished());
        let (error, _) = futures::join!(client.draining(), peer.send([Frame::go_away(0)]));
        assert_cause(&error, ErrorKind::Closed, Origin::Peer);
        assert!(client.is_draining() && polled.await.is_retry_safe());
    });
}

#[test]
fn an_http2_go_away_shows_while_a_request_runs() {
    run(async |sim| {
        let pair = HandlePair::<Http>::new(&sim).await;
        let (near, far) = pair.stream().await;
        let (client, server) = (pair.client.client().clone(), pair.server.server().clone());
        let told = sim.spawn(async move { client.draining().await });
        sim.settle().await;
        assert!(!told.is_finished() && !server.is_draining());
        let closed = sim.spawn(async move { server.close(HOUR).await });
        assert_cause(&told.await, ErrorKind::Closed, Origin::Peer);
        assert!(pair.server.server().is_draining());
        sim.spawn(echo(far));
        round_trip(&sim, near, 1, KIB).await;
        closed.await.unwrap();
    });
}

#[test]
fn a_machine_tells_of_it_once() {
    let mut pair = Pair::new(
        Session::client(Config::default()),
        Session::server(Config::default()),
    );
    pair.settle();
    assert!(pair.client.draining().is_pending());
    pair.server.close(SECOND);
    pair.settle();
    let events = std::iter::from_fn(|| pair.client.poll_event());
    assert_eq!(events.filter(|event| *event == Event::Draining).count(), 1);
    assert!(pair.client.draining().is_ready());
}

/// A serial line: neither a shutdown nor a drop shows at the other end.
struct Line(End);

impl Transport for Line {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.poll_read(cx, buffer)
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(cx, slices)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush(cx)
    }

    fn poll_shutdown(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn has_half_close(&self) -> bool {
        false
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.0.outgoing().black_hole();
    }
}

async fn over_a_line<W: HandleWire>(sim: &Sim) -> HandlePair<W> {
    sim.set_time_limit(HOUR);
    let faults = faults(sim).delay(SECOND / 100);
    HandlePair::start(sim, faults, |role, end| {
        W::start(role, Line(end), sim.clock())
    })
    .await
}

async fn both_ends_of_a_line_close_well_with_no_timer<W: HandleWire>(sim: Sim) {
    for (streams, closers) in [0, 1, 3]
        .into_iter()
        .flat_map(|it| [(it, 0..1), (it, 1..2), (it, 0..2)])
    {
        let (pair, start) = (over_a_line::<W>(&sim).await, sim.elapsed());
        for (near, far) in pair.streams(streams).await {
            sim.spawn(echo(far));
            let sim = sim.clone();
            pair.sim
                .spawn(async move { round_trip(&sim, near, 1, 100 * KIB).await });
        }
        sim.sleep(SECOND / 50 * sim.random(10) as u32).await;
        let ends = [&pair.client, &pair.server];
        futures::future::try_join_all(ends[closers].iter().map(|it| it.close(HOUR)))
            .await
            .unwrap();
        pair.client_driver.await.unwrap();
        pair.server_driver.await.unwrap();
        assert!(
            sim.elapsed() - start < SECOND,
            "{:?}",
            sim.elapsed() - start
        );
    }
}

async fn a_close_on_a_dead_line_says_that_bytes_may_be_lost<W: HandleWire>(sim: Sim) {
    let pair = over_a_line::<W>(&sim).await;
    let (mut near, mut far) = pair.stream().await;
    far.tx.finish().unwrap();
    assert_eq!(near.rx.recv().await.unwrap(), None);
    pair.to_server.black_hole();
    send_and_finish(near.tx, 1, KIB).await;
    let error = pair.client.close(5 * SECOND).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CutOff);
    assert!(sim.elapsed() < 6 * SECOND);
}

async fn a_close_at_its_deadline_ends_the_peers_streams_on_a_line<W: HandleWire>(sim: Sim) {
    for (is_client, is_dropped) in [(true, false), (false, false), (true, true), (false, true)] {
        let pair = over_a_line::<W>(&sim).await;
        let (near, far) = pair.stream().await;
        let (closer, other, mut own, _held) = match is_client {
            true => (&pair.client, pair.server_driver, near, far),
            false => (&pair.server, pair.client_driver, far, near),
        };
        if is_dropped {
            own.tx.finish().unwrap();
        }
        let _own = (!is_dropped).then_some(own);
        let start = sim.elapsed();
        let closed = closer.close(SECOND).await;
        assert!(is_dropped || closed.unwrap_err().kind() == ErrorKind::CutOff);
        let ended = other.await;
        assert!(is_dropped || ended.unwrap_err().kind() == ErrorKind::Aborted);
        assert!(sim.elapsed() - start < 2 * SECOND);
    }
}

async fn a_stream_that_crosses_a_close_on_a_line_delays_no_end<W: HandleWire>(sim: Sim) {
    for head_start in (0..50).step_by(4) {
        let (pair, start) = (over_a_line::<W>(&sim).await, sim.elapsed());
        let open = async {
            sim.sleep(SECOND / 1000 * head_start).await;
            if let Ok(mut near) = pair.client.open().await {
                let _ = near.tx.finish();
                let _ = near.rx.recv().await;
            }
        };
        let accept = async { while let Ok(Some(_)) = pair.server.accept().await {} };
        let (closed, (), ()) = futures::join!(pair.server.close(HOUR), open, accept);
        closed.unwrap();
        pair.client_driver.await.unwrap();
        assert!(sim.elapsed() - start < SECOND, "{head_start}");
    }
}

on_every_wire! {
    a_close_at_its_deadline_ends_the_peers_streams_on_a_line,
    a_stream_that_crosses_a_close_on_a_line_delays_no_end,
    both_ends_of_a_line_close_well_with_no_timer,
    a_close_on_a_dead_line_says_that_bytes_may_be_lost,
}
