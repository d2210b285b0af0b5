//! Blocked writers are woken as the transport takes bytes, and none is the worse for it.

use std::time::Duration;

use bytes::Bytes;
use sansmux::testing::{Faults, Sim};
use sansmux::{SendHalf, Urgency};
use sansmux_tests::handle_wire::{Halves, HandleWire, Role};

use super::rig::accept;
use crate::formula::{KIB, MIB};

static BLOCK: [u8; 64 * KIB] = [0; 64 * KIB];

const FAST: u32 = 1_000_000_000;
const MILLISECOND: Duration = Duration::from_millis(1);

sansmux_tests::on_every_handle!(
    many_writers_keep_little_queued_and_share_the_link,
    a_more_urgent_writer_keeps_its_lead,
    a_slow_transport_holds_a_writer_back_only_briefly,
);

fn many_writers_keep_little_queued_and_share_the_link<W: HandleWire>() {
    let (sent, queued) = upload::<W>(&[Urgency::default(); 16], 70);
    assert!(queued <= MIB as u64, "{queued} bytes are queued");
    let (least, most) = (sent.iter().min().unwrap(), sent.iter().max().unwrap());
    assert!(*most <= least * 3 / 2, "{sent:?}");
}

fn a_more_urgent_writer_keeps_its_lead<W: HandleWire>() {
    let plain = Urgency::default();
    for (first, others) in [(Urgency::HIGHEST, plain), (plain, Urgency::LOWEST)] {
        let mut urgencies = [others; 16];
        urgencies[0] = first;
        for millis in [25, 200] {
            let (sent, _) = upload::<W>(&urgencies, millis);
            assert!(sent[0] * 10 > sent.iter().sum::<u64>() * 9, "{sent:?}");
        }
    }
}

fn a_slow_transport_holds_a_writer_back_only_briefly<W: HandleWire>() {
    let runner = Sim::new(0);
    let sim = runner.clone();
    let scenario = async move {
        let client = connect::<W>(&sim, 1_000_000);
        let mut others = Vec::new();
        for _ in 0..2 {
            let mut halves = client.open().await.unwrap();
            halves.tx.send(vec![0; 8 * MIB].into()).await.unwrap();
            others.push(halves);
        }
        let mut writers = Vec::new();
        for _ in 0..6 {
            writers.push(sim.spawn(time_held(sim.clone(), client.open().await.unwrap())));
        }
        futures::future::join_all(writers).await
    };
    let delays = runner.run(scenario).unwrap();
    assert!(
        delays.iter().all(|delay| *delay <= 20 * MILLISECOND),
        "{delays:?}"
    );
}

/// From the fall below the low watermark until a blocked `send` goes on.
async fn time_held(sim: Sim, Halves { mut tx, rx }: Halves) -> Duration {
    let watched = super::rig::body(rx).await;
    tx.send(vec![0; 256 * KIB].into()).await.unwrap();
    let watcher = sim.clone();
    let drained = sim.spawn(async move {
        while watched.stats().queued_to_send >= 64 * KIB as u64 {
            watcher.sleep(MILLISECOND).await;
        }
        (watcher.elapsed(), watched)
    });
    tx.send(Bytes::from_static(b"more")).await.unwrap();
    tx.finish().unwrap();
    let resumed = sim.elapsed();
    resumed.saturating_sub(drained.await.0)
}

/// What each stream has sent after a while, and the mean of what was queued in its second half.
fn upload<W: HandleWire>(urgencies: &[Urgency], millis: u32) -> (Vec<u64>, u64) {
    let (runner, urgencies) = (Sim::new(0), urgencies.to_vec());
    let sim = runner.clone();
    let scenario = async move {
        let client = connect::<W>(&sim, FAST);
        let mut streams = Vec::new();
        for urgency in urgencies {
            let halves = client.open().await.unwrap();
            halves.tx.set_urgency(urgency);
            streams.push((halves.tx, super::rig::body(halves.rx).await));
        }
        let mut watched = Vec::new();
        for (tx, rx) in streams {
            sim.spawn(send_for_ever(tx));
            watched.push(rx);
        }
        sim.sleep(millis * MILLISECOND / 2).await;
        let mut queued = 0;
        for _ in 0..millis {
            sim.sleep(MILLISECOND / 2).await;
            queued += client.stats().queued_to_send;
        }
        let sent = watched.iter().map(|half| half.stats().bytes_sent);
        (sent.collect(), queued / u64::from(millis))
    };
    runner.run(scenario).unwrap()
}

/// The server reads and drops all that it gets.
fn connect<W: HandleWire>(sim: &Sim, bytes_per_second: u32) -> W {
    let (near, far) = sim.link(Faults::default().bandwidth(bytes_per_second));
    let [client, server] = [(Role::Client, near), (Role::Server, far)].map(|(role, end)| {
        let (handle, driver) = W::start(role, end, sim.clock());
        sim.spawn(driver);
        handle
    });
    let spawner = sim.clone();
    sim.spawn(async move {
        loop {
            let mut stream = accept(&server).await;
            spawner.spawn(async move { while stream.recv().await.unwrap().is_some() {} });
        }
    });
    client
}

pub async fn send_for_ever(mut half: SendHalf) {
    loop {
        half.send(Bytes::from_static(&BLOCK)).await.unwrap();
    }
}
