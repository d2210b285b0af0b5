//! Each direction is filled, by windows that are not much larger than that takes.

use sansmux_tests::handle_wire::HandleWire;

use crate::random::dice;
use crate::rig::Way::{Down, Up};
use crate::rig::*;

sansmux_tests::on_every_handle!(
    one_direction_is_filled,
    both_directions_are_filled_at_once,
    a_download_beside_an_upload_fills_an_uneven_link,
    random_links_are_filled,
    links_that_move_whole_records_are_filled,
    a_tenfold_change_is_followed_within_15_seconds,
    random_changes_are_followed_within_15_seconds,
);

const LEAST_SHARE: f64 = 0.85;

fn one_direction_is_filled<W: HandleWire>() {
    let mut cases = Vec::new();
    for rate in [64 * KBIT, MBIT, 20 * MBIT, 200 * MBIT, GBIT] {
        for (round_trip, buffer, streams) in [(1, 4, 1), (20, 4096, 3), (130, 128, 1), (600, 32, 8)]
        {
            cases.push((Link::even(rate, round_trip).buffer(buffer), [streams, 0]));
        }
    }
    check_steady::<W>(cases);
}

fn both_directions_are_filled_at_once<W: HandleWire>() {
    let mut cases = Vec::new();
    for rate in [64 * KBIT, 2 * MBIT, 50 * MBIT, GBIT] {
        for (round_trip, buffer, streams) in [
            (1, 128, [1, 1]),
            (10, 4096, [1, 1]),
            (50, 4, [4, 1]),
            (100, 1024, [1, 8]),
            (600, 128, [8, 8]),
        ] {
            cases.push((Link::even(rate, round_trip).buffer(buffer), streams));
        }
    }
    check_steady::<W>(cases);
}

fn a_download_beside_an_upload_fills_an_uneven_link<W: HandleWire>() {
    let mut cases = Vec::new();
    for (down, up) in [
        (3200 * KBIT, 64 * KBIT),
        (50 * MBIT, MBIT),
        (100 * MBIT, 10 * MBIT),
        (GBIT, 20 * MBIT),
        (5 * MBIT, 200 * MBIT),
    ] {
        for (round_trip, buffer, streams) in [
            (1, 4, [1, 1]),
            (20, 128, [1, 1]),
            (40, 1024, [1, 1]),
            (300, 64, [4, 4]),
        ] {
            cases.push((Link::uneven(down, up, round_trip).buffer(buffer), streams));
        }
    }
    check_steady::<W>(cases);
}

fn random_links_are_filled<W: HandleWire>() {
    check_steady::<W>(dice(24).map(|dice| dice.loaded_link()));
}

fn links_that_move_whole_records_are_filled<W: HandleWire>() {
    let cases = dice(12).map(|dice| dice.loaded_link());
    check_steady::<W>(cases.map(|(link, streams)| (link.in_records(), streams)));
}

fn a_tenfold_change_is_followed_within_15_seconds<W: HandleWire>() {
    let mut cases = Vec::new();
    for (one, other) in [
        (Link::even(50 * MBIT, 10), Link::even(50 * MBIT, 300)),
        (Link::even(100 * MBIT, 60), Link::even(100 * MBIT, 600)),
        (Link::even(20 * MBIT, 100), Link::even(200 * MBIT, 100)),
        (Link::even(10 * MBIT, 600), Link::even(100 * MBIT, 600)),
        (Link::even(100 * KBIT, 50), Link::even(MBIT, 50)),
        (
            Link::uneven(50 * MBIT, 10 * MBIT, 20),
            Link::uneven(50 * MBIT, MBIT, 20),
        ),
    ] {
        for streams in [[1, 0], [1, 1]] {
            cases.extend([(one, other, streams), (other, one, streams)]);
        }
    }
    check_changes::<W>(cases);
}

fn random_changes_are_followed_within_15_seconds<W: HandleWire>() {
    check_changes::<W>(dice(12).map(|dice| {
        let link = Link::even(dice.between(MBIT, 20 * MBIT), dice.between(1, 60));
        let mut links = [link.buffer(dice.between(4, 256) as usize); 2];
        match dice.flip() {
            true => links[0].round_trip_ms *= 10,
            false => [links[0].down, links[0].up] = [10 * link.down; 2],
        }
        links.rotate_left(dice.flip().into());
        (
            links[0],
            links[1],
            [dice.between(1, 8) as usize, dice.flip().into()],
        )
    }));
}

fn check_steady<W: HandleWire>(cases: impl IntoIterator<Item = (Link, [usize; 2])>) {
    let mut verdicts = Verdicts::default();
    for (link, streams) in cases {
        verdicts.extend(on_link::<W, _>(link, async move |mut line| {
            line.load(streams[0], streams[1]).await;
            line.wait(settling_time(link, streams)).await;
            judge(&line, &format!("{link:?}, {streams:?}"), streams).await
        }));
    }
    verdicts.assert_all_hold();
}

fn check_changes<W: HandleWire>(cases: impl IntoIterator<Item = (Link, Link, [usize; 2])>) {
    let mut verdicts = Verdicts::default();
    for (before, after, streams) in cases {
        verdicts.extend(on_link::<W, _>(before, async move |mut line| {
            line.load(streams[0], streams[1]).await;
            line.wait(settling_time(before, streams)).await;
            line.change(after);
            line.wait(15.0).await;
            judge(
                &line,
                &format!("{before:?} to {after:?}, {streams:?}"),
                streams,
            )
            .await
        }));
    }
    verdicts.assert_all_hold();
}

/// Eight times what credit may take, which is what a fast link is given too, so that its test is short.
pub fn settling_time(link: Link, streams: [usize; 2]) -> f64 {
    0.5 + 8.0 * longest_credit_time(link, streams)
}

fn longest_credit_time(link: Link, streams: [usize; 2]) -> f64 {
    let is_crossed = streams[1] > 0;
    link.credit_time(Down, is_crossed)
        .max(link.credit_time(Up, is_crossed))
}

pub async fn judge(line: &Traffic, case: &str, streams: [usize; 2]) -> Verdicts {
    let (link, is_crossed) = (line.link, streams[1] > 0);
    // The slower direction carries at least half a megabyte, so that its packets and updates average out.
    let slowest = link
        .bytes_per_second(Down)
        .min(link.bytes_per_second(if is_crossed { Up } else { Down }));
    let seconds = (6.0 * longest_credit_time(link, streams))
        .max(5e5 / slowest)
        .max(0.5);
    let shares = line.measure(seconds).await;
    let mut verdicts = Verdicts::default();
    for way in [Down, Up]
        .into_iter()
        .filter(|way| streams[*way as usize] > 0)
    {
        let need = link.need(way, is_crossed);
        let allowed = (MAX_WINDOW * streams[way as usize] as f64).min(64e6) / need;
        let least = LEAST_SHARE.min(allowed * 0.95);
        verdicts.at_least(case, &format!("{way:?} share"), shares.total(way), least);
        let excess = line.peak_window(way) / need.max(INITIAL_WINDOW / 2.0);
        verdicts.at_most(case, &format!("{way:?} window by need"), excess, 4.0);
    }
    verdicts
}
