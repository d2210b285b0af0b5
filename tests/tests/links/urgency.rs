//! The most urgent stream gets the link, and the others get what it cannot use.

use std::time::Duration;

use sansmux::Urgency;
use sansmux_tests::handle_wire::HandleWire;

use crate::random::dice;
use crate::rig::Way::{Down, Up};
use crate::rig::*;

sansmux_tests::on_every_handle!(
    the_most_urgent_stream_gets_nine_tenths,
    it_does_on_random_links,
    it_does_behind_a_buffer_that_outlasts_the_keep_alive,
    an_urgent_stream_with_a_slow_reader_leaves_the_rest_to_others,
    an_urgent_stream_that_is_not_read_holds_no_other_back,
);

fn the_most_urgent_stream_gets_nine_tenths<W: HandleWire>() {
    let mut cases = Vec::new();
    for rate in [256 * KBIT, 10 * MBIT, 100 * MBIT, GBIT] {
        for (round_trip, buffer) in [(1, 128), (10, 4), (50, 128), (20, 4096), (100, 512)] {
            cases.push((Link::even(rate, round_trip).buffer(buffer), 8));
        }
    }
    check::<W>(cases);
}

fn it_does_on_random_links<W: HandleWire>() {
    let cases = dice(12).map(|dice| (dice.link(), dice.between(1, 16) as usize));
    check::<W>(cases.filter(|(link, _)| link.need(Down, false) < MAX_WINDOW * 0.9));
}

fn it_does_behind_a_buffer_that_outlasts_the_keep_alive<W: HandleWire>() {
    let links = [(64, 600), (64, 1500), (200, 2048), (256, 3000), (400, 2048)];
    let links = links.map(|(rate, buffer)| Link::even(rate * KBIT, 30).buffer(buffer));
    check::<W>(links.into_iter().flat_map(|link| [(link, 8); 2]));
}

/// The urgent stream joins others that have filled the link already.
fn check<W: HandleWire>(cases: impl IntoIterator<Item = (Link, usize)>) {
    let plain = Urgency::default();
    let levels = [(Urgency::HIGHEST, plain), (plain, Urgency::LOWEST)];
    let mut verdicts = Verdicts::default();
    for ((link, others), (high, low)) in cases.into_iter().zip(levels.into_iter().cycle()) {
        verdicts.extend(on_link::<W, _>(link, async move |mut line| {
            let mut streams = line.one_way(&[Down].repeat(others + 1)).await;
            let urgent = streams.remove(0);
            for halves in streams {
                line.start(Down, halves, low);
            }
            let round = link.round_trip() + link.buffer_time(Down);
            line.wait(0.2 + 4.0 * round).await;
            line.start(Down, urgent, high);
            line.wait(1.0 + 20.0 * round).await;
            let shares = line
                .measure(
                    (8.0 * round)
                        .max(4e6 / link.bytes_per_second(Down))
                        .max(0.5),
                )
                .await;
            let (case, mut verdicts) = (
                format!("{link:?}, {others} at {low:?}"),
                Verdicts::default(),
            );
            let share = shares.0[others].1;
            verdicts.at_least(&case, "urgent share", share, 0.9);
            verdicts.at_least(&case, "others' share", shares.total(Down) - share, 0.02);
            verdicts
        }));
    }
    verdicts.assert_all_hold();
}

fn an_urgent_stream_with_a_slow_reader_leaves_the_rest_to_others<W: HandleWire>() {
    let mut verdicts = Verdicts::default();
    for (link, uploads) in [
        (Link::even(100 * MBIT, 2), 0),
        (Link::even(20 * MBIT, 100), 0),
        (Link::even(50 * MBIT, 30).buffer(2048), 0),
        (Link::uneven(100 * MBIT, 10 * MBIT, 20), 1),
        (Link::uneven(50 * MBIT, MBIT, 20), 1),
    ] {
        for part in [1e-4, 0.1, 0.5] {
            verdicts.extend(on_link::<W, _>(link, async move |mut line| {
                let halves = line.one_way(&[Down]).await.remove(0);
                let urgent = line.start(Down, halves, Urgency::HIGHEST);
                urgent
                    .reader_rate
                    .set(Some(part * link.bytes_per_second(Down)));
                line.load(4, uploads).await;
                let round = link.credit_time(Down, uploads > 0).max(0.1);
                line.wait(15.0 * round).await;
                let shares = line.measure(40.0 * round).await;
                let (case, mut verdicts) =
                    (format!("{link:?}, reading {part}"), Verdicts::default());
                verdicts.at_least(&case, "total share", shares.total(Down), 0.85);
                verdicts.at_least(&case, "urgent share", shares.0[0].1, part * 0.85 - 1e-3);
                verdicts.at_least(
                    &case,
                    "upload share",
                    shares.total(Up),
                    0.85 * uploads as f64,
                );
                verdicts
            }));
        }
    }
    verdicts.assert_all_hold();
}

fn an_urgent_stream_that_is_not_read_holds_no_other_back<W: HandleWire>() {
    on_link::<W, _>(Link::even(100 * MBIT, 2), async |mut line| {
        let [(mut urgent, _unread), (mut tx, rx)] =
            line.one_way(&[Down; 2]).await.try_into().unwrap();
        urgent.set_urgency(Urgency::HIGHEST);
        let sim = line.sim.clone();
        line.sim.spawn(async move {
            urgent.send(vec![0; 256 << 10].into()).await.unwrap();
            loop {
                sim.sleep(Duration::from_millis(100)).await;
                urgent.send(vec![0; 100].into()).await.unwrap();
            }
        });
        line.wait(0.5).await;
        tx.send("a first message, and then a pause".into())
            .await
            .unwrap();
        line.wait(0.2).await;
        line.start(Down, (tx, rx), Urgency::default());
        let share = line.measure(1.0).await.total(Down);
        assert!(share > 0.85, "{share}");
    });
}
