//! The limits on idle time and on age.

use std::time::Duration;

use sansmux::testing::Sim;
use sansmux::{Budget, ErrorKind};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

use super::{Limits, Untrusting, connect, connect_over};

fn seconds(sim: &Sim) -> u64 {
    sim.elapsed().as_secs()
}

async fn a_connection_with_only_pings_closes_well_after_five_minutes<W: Untrusting>(sim: Sim) {
    let pair = connect::<W>(&sim, &Budget::new(16 * MIB)).await;
    while pair.client.ping().await.is_ok() {
        sim.sleep(SECOND).await;
    }
    pair.server_driver.await.unwrap();
    pair.client_driver.await.unwrap();
    assert!((300..=302).contains(&seconds(&sim)), "{:?}", sim.elapsed());
}

async fn idle_time_counts_from_the_end_of_the_last_stream<W: Untrusting>(sim: Sim) {
    let pair = connect::<W>(&sim, &Budget::new(16 * MIB)).await;
    sim.sleep(299 * SECOND).await;
    let (near, far) = pair.stream().await;
    sim.sleep(1001 * SECOND).await;
    sim.spawn(echo(far));
    round_trip(&sim, near, 1, KIB).await;
    pair.server_driver.await.unwrap();
    assert!(
        (1600..=1602).contains(&seconds(&sim)),
        "{:?}",
        sim.elapsed()
    );
}

async fn an_old_connection_takes_no_new_stream_and_lets_running_ones_end<W: Untrusting>(sim: Sim) {
    let pair = connect::<W>(&sim, &Budget::new(16 * MIB)).await;
    let (near, far) = pair.stream().await;
    sim.sleep(HOUR + 20 * SECOND).await;
    let error = match pair.client.open().await {
        Ok(mut late) => late.rx.recv().await.unwrap_err(),
        Err(error) => error,
    };
    assert!(error.is_retry_safe() || !W::IS_HTTP2, "{error}");
    sim.spawn(echo(far));
    round_trip(&sim, near, 1, MIB).await;
    pair.server_driver.await.unwrap();
    pair.client_driver.await.unwrap();
}

async fn a_stream_that_outlasts_the_close_fails_at_both_ends<W: Untrusting>(sim: Sim) {
    let pair = connect::<W>(&sim, &Budget::new(16 * MIB)).await;
    let (mut near, mut far) = pair.stream().await;
    let error = far.rx.recv().await.unwrap_err();
    assert_eq!(seconds(&sim), 3600 + 30);
    assert!(error.to_string().contains("max_age"), "{error}");
    near.rx.recv().await.unwrap_err();
    let outcome = pair.server_driver.await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::CutOff);
}

async fn both_limits_can_be_lifted<W: Untrusting>(sim: Sim) {
    let (idle, age) = (Some(Duration::MAX), Some(Duration::MAX));
    let budget = Budget::new(16 * MIB);
    let pair = connect_over::<W>(&sim, &budget, Limits { idle, age }, faults(&sim)).await;
    sim.sleep(3 * HOUR).await;
    pair.assert_alive().await;
}

on_every_wire! {
    a_connection_with_only_pings_closes_well_after_five_minutes,
    idle_time_counts_from_the_end_of_the_last_stream,
    an_old_connection_takes_no_new_stream_and_lets_running_ones_end,
    a_stream_that_outlasts_the_close_fails_at_both_ends,
    both_limits_can_be_lifted,
}
