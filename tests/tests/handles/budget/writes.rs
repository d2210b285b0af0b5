//! Writes that a budget shortens.

use std::io::IoSlice;

use futures::{AsyncReadExt, AsyncWriteExt};
use sansmux::Budget;
use sansmux::testing::{Pattern, Sim};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

use super::{Untrusting, connect};

async fn a_vectored_write_takes_a_prefix_of_its_slices<W: Untrusting>(sim: Sim) {
    let budget = Budget::new(2 * MIB);
    let data = Pattern::new(1).bytes(0, 200 * KIB);
    let slices = [&data[..data.len() - 100], &data[data.len() - 100..]].map(IoSlice::new);
    let mut streams = Vec::new();
    for _ in 0..24 {
        let pair = connect::<W>(&sim, &budget).await;
        streams.push((pair.stream().await, pair));
    }
    let mut counts = Vec::new();
    for ((_, far), _) in &mut streams {
        counts.push(far.tx.write_vectored(&slices).await.unwrap());
        far.tx.finish().unwrap();
    }
    assert!(counts.iter().any(|count| *count < 2 * KIB), "{counts:?}");
    for (((near, _), _), count) in streams.iter_mut().zip(counts) {
        let (body, mut read) = (near.rx.body().await.unwrap(), Vec::new());
        body.read_to_end(&mut read).await.unwrap();
        assert!(read == data[..count]);
    }
}

on_every_wire! {
    a_vectored_write_takes_a_prefix_of_its_slices,
}
