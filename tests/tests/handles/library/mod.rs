//! What the author of a runtime-agnostic library uses.

mod draining;
mod polled;

use std::error::Error as _;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::{AsyncWriteExt, SinkExt, StreamExt, TryStreamExt};
use sansmux::testing::Sim;
use sansmux::{
    Budget, BytesSink, BytesStream, Cause, Connection, ErrorKind, Origin, http2, sleep, timeout,
    yamux,
};
use sansmux_tests::handle_wire::{HandleWire, Incoming, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

fn view(rx: Incoming) -> BytesStream {
    let Incoming::Here(half) = rx else {
        panic!("a server has its half")
    };
    half.into()
}

async fn the_views_carry_many_windows_and_the_finish<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    let pieces = (0..100).map(|index| Ok(payload(1, index * 10 * KIB, 10 * KIB)));
    let forwarding = futures::stream::iter(pieces).forward(BytesSink::from(near.tx));
    let (sent, received) = futures::join!(forwarding, view(far.rx).try_collect::<Vec<_>>());
    sent.unwrap();
    assert!(received.unwrap().concat() == payload(1, 0, 1000 * KIB));
}

async fn a_view_gives_a_reset_once_and_a_sink_takes_one_item<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    let mut sink = BytesSink::from(near.tx);
    sink.send("sent".into()).await.unwrap();
    sink.start_send_unpin("held".into()).unwrap();
    assert_fails(
        sink.start_send_unpin("more".into()),
        ErrorKind::Misuse,
        Origin::Local,
    );
    let (half, held) = sink.into_parts();
    assert_eq!(held, "held");
    drop(half);
    let items: Vec<_> = view(far.rx).collect().await;
    let (last, pieces) = items.split_last().unwrap();
    let pieces: Vec<Bytes> = pieces.iter().map(|it| it.clone().unwrap()).collect();
    assert_eq!(pieces.concat(), b"sent");
    assert_eq!(last.as_ref().unwrap_err().kind(), ErrorKind::Reset);
}

async fn a_cause_reaches_the_other_half_and_not_the_peer<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = pair.stream().await;
    far.tx
        .reset_with_cause(None, Cause::new(io::Error::other("the disk is full")));
    let error = far.rx.recv().await.unwrap_err();
    assert_cause(&error, ErrorKind::Reset, Origin::Local);
    assert!(error.source().unwrap().is::<io::Error>());
    let error = near.rx.recv().await.unwrap_err();
    assert!(!error.to_string().contains("disk"), "{error}");
    assert!(
        sim.transcript()
            .contains("reset by this end: the disk is full)")
    );
}

on_every_wire! {
    the_views_carry_many_windows_and_the_finish,
    a_view_gives_a_reset_once_and_a_sink_takes_one_item,
    a_cause_reaches_the_other_half_and_not_the_peer,
}

#[test]
fn a_stream_has_its_name_from_its_opening() {
    run(async |sim| {
        let pair = HandlePair::<Connection>::new(&sim).await;
        let (first, second) = (
            pair.client.open().await.unwrap(),
            pair.client.open().await.unwrap(),
        );
        let id = pair.client.id();
        assert_ne!(id, pair.server.id());
        assert_eq!(first.key().connection_id(), id);
        assert_eq!(
            [first.key().to_string(), second.key().to_string()],
            [format!("{id}.0"), format!("{id}.1")]
        );
        assert!(format!("{second:?}").contains(&format!("{id}.1")));
        assert!(format!("{:?}", pair.client).contains(&format!("id: {id}")));
    });
}

#[test]
fn clones_of_one_clock_time_calls_side_by_side() {
    run(async |sim| {
        sim.set_time_limit(HOUR);
        let clock = sim.clock();
        let nap = |limit| timeout(clock.clone(), limit, sleep(clock.clone(), 2 * SECOND));
        let (early, late, _) = futures::join!(nap(SECOND), nap(3 * SECOND), nap(Duration::MAX));
        assert_fails(early, ErrorKind::TimedOut, Origin::Local);
        late.unwrap();
        assert_eq!(sim.elapsed(), 2 * SECOND);
    });
}

#[test]
fn a_config_can_be_read() {
    let config = yamux::Config::default()
        .max_own_streams(7)
        .no_keep_alive()
        .early_go_away(true);
    let values = config.values();
    assert_eq!((values.max_own_streams, values.keep_alive), (7, None));
    assert_eq!(
        (values.early_go_away, values.max_frame_size),
        (Some(true), None)
    );
    let values = http2::Config::default()
        .untrusted(&Budget::new(16 * KIB))
        .unwrap()
        .values();
    assert_eq!(
        (values.max_header_list_size, values.max_age),
        (Some(2048), Some(HOUR))
    );
}

#[test]
fn a_write_that_waits_for_credit_is_sent_whether_or_not_the_peer_reads() {
    run(async |sim| {
        let config = || yamux::Config::default().wait_for_credit(true);
        let start = |role, end| match role {
            Role::Client => Connection::client(end, sim.clock(), config()),
            Role::Server => Connection::server(end, sim.clock(), config()),
        };
        let pair = HandlePair::start(&sim, faults(&sim), start).await;
        let (mut near, mut far) = pair.stream().await;
        let (data, mut taken) = (payload(1, 0, 3 * MIB), 0);
        while let Some(count) = sim
            .until_idle(near.tx.write(&data[taken..][..10_000]))
            .await
        {
            taken += count.unwrap();
        }
        assert_eq!(taken, 256 * KIB);
        assert_eq!(far.tx.stats().queued_to_read, taken as u64);
        assert!(!far.tx.stats().has_peer_finished);
        sim.spawn(async move {
            near.tx.write_all(&data[taken..]).await.unwrap();
            near.tx.finish().unwrap();
            near.rx.recv().await
        });
        expect_whole(&mut far.rx, 1, 3 * MIB).await;
        assert!(far.tx.stats().has_peer_finished);
    });
}
