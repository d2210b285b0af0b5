//! Only a finish reads as the end, and errors tell what happened instead.

use std::io;

use futures::{AsyncReadExt, AsyncWriteExt};
use sansmux::negotiate::Plan;
use sansmux::testing::Sim;
use sansmux::{Connection, ErrorKind, FuturesIo, Negotiated, Origin, Stream};
use sansmux_tests::handle_wire::{HandleWire, Incoming, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{Frame, Kind, SYN};

use crate::faults::scripted::Scripted;

on_every_wire!(
    a_reset_gives_the_bytes_so_far_and_then_an_error,
    a_lost_transport_gives_the_bytes_so_far_and_then_its_cause,
    a_hang_up_without_close_notify_is_clean_once_streams_have_ended,
    the_io_traits_never_turn_a_cut_into_eof,
    only_the_peers_finish_gives_read_exact_an_unexpected_eof,
    a_nested_connection_fails_when_the_outer_one_is_lost,
    an_abandoned_upload_never_looks_whole,
    a_finished_half_stays_finished,
    a_reset_ends_both_directions,
    a_failed_write_loses_no_bytes_that_are_still_to_be_read,
);
on_yamux!(
    eof_inside_a_frame_keeps_the_part_that_arrived,
    a_protocol_error_keeps_the_bytes_before_it,
    a_connection_fails_when_its_lazy_negotiation_is_never_confirmed,
);

/// A stream whose server end holds 1,000 unread bytes of pattern 1.
async fn mid_stream<W: HandleWire>(sim: &Sim) -> (HandlePair<W>, Halves, Halves) {
    let pair = HandlePair::<W>::new(sim).await;
    let (mut near, far) = pair.stream().await;
    send(&mut near.tx, 1, 1000).await.unwrap();
    sim.settle().await;
    (pair, near, far)
}

async fn a_reset_gives_the_bytes_so_far_and_then_an_error<W: HandleWire>(sim: Sim) {
    let (_pair, near, mut far) = mid_stream::<W>(&sim).await;
    near.tx.reset();
    sim.settle().await;
    let error = expect_cut(&mut far.rx, 1, 1000).await;
    assert_cause(&error, ErrorKind::Reset, Origin::Peer);
    assert!(!error.is_retry_safe());
    assert_fails(far.rx.recv().await, ErrorKind::Reset, Origin::Peer);
}

async fn a_lost_transport_gives_the_bytes_so_far_and_then_its_cause<W: HandleWire>(sim: Sim) {
    for (ending, kind) in [
        (Ok(()), ErrorKind::ConnectionLost),
        (Err(io::ErrorKind::UnexpectedEof), ErrorKind::ConnectionLost),
        (Err(io::ErrorKind::HostUnreachable), ErrorKind::Transport),
    ] {
        let (pair, _near, mut far) = mid_stream::<W>(&sim).await;
        pair.to_server.cut(ending);
        assert_eq!(pair.server_driver.await.unwrap_err().kind(), kind);
        drop(pair.server);
        let error = expect_cut(&mut far.rx, 1, 1000).await;
        assert_eq!(error.kind(), kind, "{error}");
        assert!(!error.is_retry_safe());
    }
}

async fn a_hang_up_without_close_notify_is_clean_once_streams_have_ended<W: HandleWire>(sim: Sim) {
    let (pair, mut near, mut far) = mid_stream::<W>(&sim).await;
    near.tx.finish().unwrap();
    far.tx.finish().unwrap();
    sim.settle().await;
    pair.to_server.cut(Err(io::ErrorKind::UnexpectedEof));
    pair.server_driver.await.unwrap();
    expect_whole(&mut far.rx, 1, 1000).await;
}

async fn the_io_traits_never_turn_a_cut_into_eof<W: HandleWire>(sim: Sim) {
    use io::ErrorKind::{ConnectionAborted, ConnectionReset, HostUnreachable};
    for kind in [ConnectionReset, ConnectionAborted, HostUnreachable] {
        let (pair, near, mut far) = mid_stream::<W>(&sim).await;
        match kind {
            ConnectionReset => near.tx.reset(),
            ConnectionAborted => pair.to_server.cut(Ok(())),
            _ => pair.to_server.cut(Err(kind)),
        }
        let mut received = Vec::new();
        let error = far.rx.half().read_to_end(&mut received).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_eq!(received, payload(1, 0, 1000));
    }
}

async fn only_the_peers_finish_gives_read_exact_an_unexpected_eof<W: HandleWire>(sim: Sim) {
    use io::ErrorKind::{ConnectionAborted, UnexpectedEof};
    for cut in [None, Some(Ok(())), Some(Err(UnexpectedEof))] {
        let (pair, mut near, mut far) = mid_stream::<W>(&sim).await;
        match cut {
            None => near.tx.finish().unwrap(),
            Some(ending) => pair.to_server.cut(ending),
        }
        let error = far.rx.half().read_exact(&mut [0; 1001]).await.unwrap_err();
        assert_eq!(
            error.kind(),
            cut.map_or(UnexpectedEof, |_| ConnectionAborted)
        );
    }

    let (pair, _near, mut far) = mid_stream::<W>(&sim).await;
    pair.to_client.fail_writes(UnexpectedEof);
    let error = async { far.tx.write_all(b"x").await.and(far.tx.flush().await) };
    assert_eq!(error.await.unwrap_err().kind(), ConnectionAborted);
}

async fn a_nested_connection_fails_when_the_outer_one_is_lost<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    let mut nested = Vec::new();
    for (role, mut stream) in [(Role::Client, near), (Role::Server, far)] {
        stream.rx.body().await.unwrap();
        let Incoming::Here(rx) = stream.rx else {
            unreachable!("the response has come");
        };
        let transport = FuturesIo::new(Stream::from_halves(stream.tx, rx));
        let (connection, driver) = W::start(role, transport, sim.clock());
        nested.push((connection, sim.spawn(driver)));
    }
    nested[0].0.ping().await.unwrap();
    sim.settle().await;
    pair.to_server.cut(Ok(()));
    let (_server, driver) = nested.pop().unwrap();
    assert_fails(driver.await, ErrorKind::Transport, Origin::Transport);
}

async fn a_connection_fails_when_its_lazy_negotiation_is_never_confirmed(sim: Sim) {
    let (near, far) = sim.link(faults(&sim));
    let plan = Plan::dial(["/yamux/1.0.0"]).unwrap().lazy();
    let transport = Negotiated::new(near, sim.clock(), &plan).await.unwrap();
    let (_client, driver) = Connection::start(Role::Client, transport, sim.clock());
    let driver = sim.spawn(driver);
    sim.settle().await;
    far.outgoing().cut(Ok(()));
    assert_fails(driver.await, ErrorKind::Transport, Origin::Transport);
}

async fn an_abandoned_upload_never_looks_whole<W: HandleWire>(sim: Sim) {
    let (_pair, near, mut far) = mid_stream::<W>(&sim).await;
    drop(near.tx);
    let error = expect_cut(&mut far.rx, 1, 1000).await;
    assert_cause(&error, ErrorKind::Reset, Origin::Peer);
}

async fn a_finished_half_stays_finished<W: HandleWire>(sim: Sim) {
    let (pair, mut near, mut far) = mid_stream::<W>(&sim).await;
    near.tx.finish().unwrap();
    assert_fails(
        send(&mut near.tx, 1, 1).await,
        ErrorKind::Misuse,
        Origin::Local,
    );
    sim.settle().await;
    near.tx.reset();
    assert!(far.tx.wait_reset().await.is_some());
    expect_whole(&mut far.rx, 1, 1000).await;

    pair.to_server.cut(Err(io::ErrorKind::ConnectionReset));
    pair.server_driver.await.unwrap_err();
    expect_whole(&mut far.rx, 1, 0).await;
}

async fn a_reset_ends_both_directions<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    sim.settle().await;
    near.tx.reset();
    sim.settle().await;
    for (mut end, origin) in [(near, Origin::Local), (far, Origin::Peer)] {
        assert_fails(end.rx.recv().await, ErrorKind::Reset, origin);
        assert_fails(send(&mut end.tx, 1, 1).await, ErrorKind::Reset, origin);
        assert_fails(end.tx.finish(), ErrorKind::Reset, origin);
    }
}

async fn a_failed_write_loses_no_bytes_that_are_still_to_be_read<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, far) = pair.stream().await;
    pair.to_client.stall(true);
    send_and_finish(far.tx, 1, 1000).await;
    pair.to_server.fail_writes(io::ErrorKind::BrokenPipe);
    send(&mut near.tx, 2, 1).await.unwrap();
    sim.settle().await;

    pair.to_client.stall(false);
    expect_whole(&mut near.rx, 1, 1000).await;
}

async fn eof_inside_a_frame_keeps_the_part_that_arrived(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Server).await;
    let unfinished = Frame {
        flags: SYN | sansmux_tests::raw_yamux::FIN,
        length: 1000,
        ..Frame::data(1, &payload(1, 0, 400))
    };
    end.send([unfinished]).await;
    let mut stream = accept(&end.connection).await;
    drop(end.peer);
    expect_cut(&mut stream.rx, 1, 400).await;
    end.driver.await.unwrap_err();
}

async fn a_protocol_error_keeps_the_bytes_before_it(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Client).await;
    let mut stream = end.open().await;
    end.wait_for(SYN).await;
    let oversized = Frame::header(Kind::Data, 0, 1, u32::MAX);
    end.send([Frame::data(1, &payload(1, 0, 400)), oversized])
        .await;
    assert_eq!(
        end.peer.drain().await.unwrap().last(),
        Some(&Frame::go_away(1))
    );
    let error = expect_cut(&mut stream.rx, 1, 400).await;
    assert_cause(&error, ErrorKind::Protocol, Origin::Peer);
}
