//! Writes that a full budget shortens.

use std::io::IoSlice;

use futures::{AsyncReadExt, AsyncWriteExt};
use sansmux::Budget;
use sansmux::testing::{Pattern, Sim};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

use super::{Limits, Untrusting, connect_over};

async fn vectored_writes_stay_in_order<W: Untrusting>(sim: Sim) {
    let link = faults(&sim).delay(SECOND / 100);
    let pair = connect_over::<W>(&sim, &Budget::new(2 * MIB), Limits::default(), link).await;
    let data = &Pattern::new(1).bytes(0, 400 * KIB);
    let transfers = pair
        .streams(12)
        .await
        .into_iter()
        .map(async |(mut near, mut far)| {
            let write = async {
                let mut rest = &data[..];
                while !rest.is_empty() {
                    let (long, short) = rest.split_at(rest.len().min(64 * KIB));
                    let slices = [long, &short[..short.len().min(100)]].map(IoSlice::new);
                    rest = &rest[far.tx.write_vectored(&slices).await.unwrap()..];
                }
                far.tx.finish().unwrap();
            };
            let read = async {
                sim.sleep(SECOND / 10).await;
                let (body, mut read) = (near.rx.body().await.unwrap(), Vec::new());
                body.read_to_end(&mut read).await.unwrap();
                assert!(read == *data);
            };
            futures::join!(write, read);
        });
    futures::future::join_all(transfers).await;
}

on_every_wire! {
    vectored_writes_stay_in_order,
}
