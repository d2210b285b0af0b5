//! A window grows only for a stream that it holds back, and the growth of idle streams starves no other.

use bytes::Bytes;
use sansmux::testing::Sim;
use sansmux::{Connection, Error, ErrorKind, RecvHalf, SendHalf, Urgency, yamux};
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::{KIB, MIB};

use crate::rig::Way::Down;
use crate::rig::*;

sansmux_tests::on_every_handle!(
    a_slow_reader_grows_no_window,
    a_slow_writer_grows_no_window,
    a_window_shrinks_when_its_reader_slows,
    the_last_of_many_streams_that_stay_open_is_as_fast_as_the_first,
);

static MEBIBYTE: [u8; MIB] = [0; MIB];

fn a_slow_reader_grows_no_window<W: HandleWire>() {
    let mut verdicts = Verdicts::default();
    for (link, [downloads, uploads], rate) in [
        (Link::even(GBIT, 1), [0, 0], 20e6),
        (Link::even(100 * MBIT, 50), [0, 0], 1e6),
        (Link::even(100 * MBIT, 600), [0, 0], 1e5),
        (Link::even(20 * MBIT, 20).buffer(4096), [3, 0], 1e5),
        (Link::uneven(100 * MBIT, 10 * MBIT, 20), [0, 1], 5e5),
        (Link::uneven(50 * MBIT, MBIT, 20), [0, 1], 5e4),
    ] {
        verdicts.extend(on_link::<W, _>(link, async move |mut line| {
            let halves = line.one_way(&[Down]).await.remove(0);
            let slow = line.start(Down, halves, Urgency::default());
            slow.reader_rate.set(Some(rate));
            line.load(downloads, uploads).await;
            line.measure(20.0 * INITIAL_WINDOW / rate).await;
            let (case, mut verdicts) = (format!("{link:?}, reading {rate}"), Verdicts::default());
            verdicts.at_most(
                &case,
                "window",
                slow.peak_window.get() as f64,
                INITIAL_WINDOW,
            );
            verdicts.at_least(
                &case,
                "windows read",
                slow.read.get() as f64 / INITIAL_WINDOW,
                18.0,
            );
            verdicts
        }));
    }
    verdicts.assert_all_hold();
}

/// Each of its messages ends where its credit does, and is followed by silence.
fn a_slow_writer_grows_no_window<W: HandleWire>() {
    for len in [16 * KIB, 64 * KIB, 128 * KIB] {
        on_link::<W, _>(Link::even(100 * MBIT, 5), async move |mut line| {
            let (mut tx, rx) = line.one_way(&[Down]).await.remove(0);
            let flow = line.watch(Down, rx);
            for _ in 0..100 {
                tx.send(Bytes::from_static(&MEBIBYTE[..len])).await.unwrap();
                line.wait(0.1).await;
            }
            assert_eq!(flow.read.get(), 100 * len as u64);
            assert_eq!(flow.peak_window.get() as f64, INITIAL_WINDOW);
        });
    }
}

fn a_window_shrinks_when_its_reader_slows<W: HandleWire>() {
    on_link::<W, _>(Link::even(200 * MBIT, 100), async |mut line| {
        line.load(1, 0).await;
        line.wait(2.0).await;
        let flow = &line.flows[0];
        assert!(flow.window.get() as f64 > line.link.need(Down, false));
        flow.reader_rate.set(Some(5e5));
        line.wait(15.0).await;
        assert_eq!(flow.window.get() as f64, INITIAL_WINDOW);
        assert_eq!(line.pair.client.stats().window_growth, 0);
    });
}

fn the_last_of_many_streams_that_stay_open_is_as_fast_as_the_first<W: HandleWire>() {
    on_link::<W, _>(Link::even(GBIT, 50), async |line| {
        let (_open, seconds) = use_in_turn(&line, 24, 32).await;
        assert!(seconds[0] < 2.0 * (32 * MIB) as f64 / 125e6, "{seconds:?}");
        assert!(
            seconds.iter().all(|it| *it < 1.1 * seconds[0]),
            "{seconds:?}"
        );
    });
}

#[test]
fn streams_that_wake_together_on_lent_credit_lose_nothing() {
    fn check<W: HandleWire>() {
        on_link::<W, _>(Link::even(GBIT, 50), async |line| {
            let (open, _) = use_in_turn(&line, 20, 32).await;
            let outcomes = wake_unread(&line, open).await;
            assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
        });
    }
    check::<Connection>();
    check::<sansmux_tests::handle_wire::Http>();
}

#[test]
fn unread_bytes_on_lent_yamux_credit_end_at_a_named_limit() {
    on_link::<Connection, _>(Link::even(GBIT, 120), async |line| {
        let (open, _) = use_in_turn(&line, 32, 20).await;
        let outcomes = wake_unread(&line, open).await;
        let errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        assert!(!errors.is_empty());
        for error in errors {
            assert_eq!(error.kind(), ErrorKind::LimitExceeded);
            assert!(error.to_string().contains("receive_budget"), "{error}");
        }
        let (_open, seconds) = use_in_turn(&line, 1, 32).await;
        assert!(seconds[0] < 1.0, "{seconds:?}");
    });
}

#[test]
fn a_receive_budget_that_is_set_is_not_lent() {
    let link = Link::even(GBIT, 50);
    let runner = Sim::new(0);
    let sim = runner.clone();
    let scenario = async move {
        let config = yamux::Config::default().receive_budget(8 << 20).unwrap();
        let line = Line::start(&sim, link, |role, end| match role {
            Role::Client => Connection::client(end, sim.clock(), config.clone()),
            Role::Server => Connection::server(end, sim.clock(), config.clone()),
        })
        .await;
        let (open, _) = use_in_turn(&line, 4, 16).await;
        let windows = open
            .iter()
            .map(|(_, rx)| rx.stats().receive_window as usize);
        assert_eq!(windows.sum::<usize>(), 4 * 256 * KIB + 8 * MIB);
    };
    runner.run(scenario).unwrap();
}

/// Moves `mebibytes` on one stream after another. Gives the streams, and the seconds that each took.
async fn use_in_turn<W: HandleWire>(
    line: &Line<W>,
    count: usize,
    mebibytes: usize,
) -> (Vec<(SendHalf, RecvHalf)>, Vec<f64>) {
    let (mut open, mut seconds) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let (mut tx, mut rx) = line.one_way(&[Down]).await.remove(0);
        let start = line.sim.elapsed();
        let (sent, read) = futures::join!(send(&mut tx, mebibytes), read(&mut rx, mebibytes));
        sent.and(read).unwrap();
        seconds.push((line.sim.elapsed() - start).as_secs_f64());
        open.push((tx, rx));
    }
    (open, seconds)
}

/// Sends 16 MiB on every stream, and reads them only when no more arrives.
async fn wake_unread<W: HandleWire>(
    line: &Line<W>,
    open: Vec<(SendHalf, RecvHalf)>,
) -> Vec<Result<(), Error>> {
    let (sim, mut readers) = (&line.sim, Vec::new());
    for (mut tx, rx) in open {
        readers.push(rx);
        sim.spawn(async move { send(&mut tx, 16).await.and_then(|()| tx.finish()) });
    }
    line.wait(6.0).await;
    let unread = line.pair.client.stats().queued_to_read as usize;
    assert!(
        unread <= readers.len() * 256 * KIB + 3 * 128 * MIB,
        "{unread} bytes are unread"
    );
    let reads = readers
        .into_iter()
        .map(|mut rx| sim.spawn(async move { read(&mut rx, 16).await }));
    futures::future::join_all(reads).await
}

async fn send(tx: &mut SendHalf, mebibytes: usize) -> Result<(), Error> {
    for _ in 0..mebibytes {
        tx.send(Bytes::from_static(&MEBIBYTE)).await?;
    }
    Ok(())
}

async fn read(rx: &mut RecvHalf, mebibytes: usize) -> Result<(), Error> {
    let mut left = mebibytes * MIB;
    while left > 0 {
        left -= rx.recv().await?.expect("the stream ended early").len();
    }
    Ok(())
}
