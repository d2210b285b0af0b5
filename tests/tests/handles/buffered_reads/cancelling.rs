//! Random reads of random bytes agree with the model, though some are cancelled.

use std::pin::pin;
use std::task::Poll;

use bytes::Bytes;
use futures::future::{Either, select};
use sansmux::SendHalf;
use sansmux::testing::Sim;
use sansmux_tests::buffered_reads::model::{Model, random_read};
use sansmux_tests::handle_wire::HandleWire;
use sansmux_tests::harness::HandlePair;
use sansmux_tests::on_every_wire;

on_every_wire!(cancelled_reads_agree_with_the_model);

async fn cancelled_reads_agree_with_the_model<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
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
