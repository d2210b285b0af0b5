//! Random reads of random bytes, under random chunking and cancellation.

use std::pin::pin;
use std::task::Poll;

use bytes::Bytes;
use futures::future::{Either, select};
use sansmux::testing::Sim;
use sansmux::{Event, Machine, SendHalf, Streams};
use sansmux_tests::by_hand::{read_all, ready};
use sansmux_tests::harness::*;
use sansmux_tests::pure_wire::{Deliver, PureWire};
use sansmux_tests::wire::Wire;
use sansmux_tests::{on_every_pure_wire, on_every_wire};

use crate::model::{Model, random_read};
use crate::read::Read;

on_every_pure_wire!(reads_agree_with_the_model);
on_every_wire!(cancelled_reads_agree_with_the_model);

fn reads_agree_with_the_model<W: PureWire>() {
    for seed in 0..500 {
        println!("seed {seed}");
        compare_sessions::<W>(&Sim::new(seed));
    }
}

fn compare_sessions<W: PureWire>(sim: &Sim) {
    let (mut sessions, mut model) = (W::sessions(), Model::random(sim));
    let (near, far) = W::stream(&mut sessions);
    let (mut arrived, mut has_ended) = (0, false);
    let (mut read, mut reads_left) = (random_read(sim), 30);
    while reads_left > 0 {
        let (made, consumed) = (read, model.consumed);
        let answer = read.poll(&mut sessions.server, far);
        model.check(made, (arrived, has_ended), &answer);
        if let (Read::Skip(_, limit), Read::Skip(_, left), Poll::Pending) = (made, read, &answer) {
            assert_eq!(limit - left, model.consumed - consumed);
        }
        let queued = sessions.server.stats().queued_to_read;
        assert_eq!(queued as usize, arrived - model.consumed);
        if answer.is_ready() || sim.random(4) == 0 {
            read = random_read(sim);
        }
        if has_ended {
            reads_left -= 1;
        } else if answer.is_pending() || sim.random(4) == 0 {
            let len = (1 + sim.random([1, 4, 30][sim.random(3)])).min(model.bytes.len() - arrived);
            match (len, model.is_whole) {
                (0, true) => sessions.client.finish(near).unwrap(),
                (0, false) => sessions.client.reset(near, None),
                _ => drop(ready(
                    sessions.client.write(near, &model.bytes[arrived..][..len]),
                )),
            }
            (arrived, has_ended) = (arrived + len, len == 0);
            assert!(sessions.server_events().contains(&Event::Readable(far)));
        }
    }
    assert_eq!(
        read_all(&mut sessions.server, far).0,
        model.bytes[model.consumed..]
    );
    assert!(sessions.server.outcome().is_none());
}

async fn cancelled_reads_agree_with_the_model<W: Wire>(sim: Sim) {
    let pair = Pair::<W>::new(&sim).await;
    for _ in 0..30 {
        let (near, mut far) = pair.stream().await;
        let mut model = Model::random(&sim);
        let bytes = Bytes::from(model.bytes.clone());
        let writer = sim.spawn(trickle(sim.clone(), near.tx, bytes, model.is_whole));
        let half = far.rx.half();
        for _ in 0..80 {
            let read = random_read(&sim);
            let cancel = async {
                for _ in 0..sim.random(40) {
                    sim.yield_now().await;
                }
            };
            // An uncancelled read is polled only when it is woken.
            let answer = match sim.random(2) {
                0 => Some(read.on(half).await),
                _ => match select(pin!(read.on(half)), pin!(cancel)).await {
                    Either::Left((answer, _)) => Some(answer),
                    Either::Right(_) => None,
                },
            };
            let stats = half.stats();
            match answer {
                Some(answer) => model.check(read, (model.bytes.len(), true), &Poll::Ready(answer)),
                None => model
                    .check_cancelled(read, (stats.bytes_received - stats.queued_to_read) as usize),
            }
        }
        writer.await;
        let rest = &model.bytes[model.consumed..];
        assert_eq!(half.recv_exact(rest.len()).await.unwrap(), rest);
        assert_eq!(half.recv().await.ok(), model.is_whole.then_some(None));
    }
    pair.assert_nothing_held().await;
}

async fn trickle(sim: Sim, mut tx: SendHalf, mut bytes: Bytes, finish: bool) {
    while !bytes.is_empty() {
        let len = bytes.len().min(1 + sim.random(8));
        tx.send(bytes.split_to(len)).await.unwrap();
        futures::AsyncWriteExt::flush(&mut tx).await.unwrap();
    }
    if finish {
        tx.finish().unwrap();
    }
}
