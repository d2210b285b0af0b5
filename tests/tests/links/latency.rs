//! A short message or a pong waits for the link's own delay and buffer, and for little else.

use std::time::Duration;

use bytes::Bytes;
use sansmux_tests::handle_wire::HandleWire;

use crate::random::dice;
use crate::rig::Way::{Down, Up};
use crate::rig::*;

sansmux_tests::on_every_handle!(
    short_messages_and_pongs_pass_bulk_data,
    they_do_on_random_links,
    they_do_after_the_link_has_slowed,
);

fn short_messages_and_pongs_pass_bulk_data<W: HandleWire>() {
    let mut cases = Vec::new();
    for rate in [64 * KBIT, 128 * KBIT, MBIT, 10 * MBIT, 200 * MBIT] {
        for (round_trip, buffer, streams) in [
            (1, 4, [1, 0]),
            (20, 4, [8, 8]),
            (100, 128, [0, 8]),
            (30, 16, [64, 1]),
        ] {
            cases.push((Link::even(rate, round_trip).buffer(buffer), streams));
        }
    }
    check::<W>(cases);
}

fn they_do_on_random_links<W: HandleWire>() {
    check::<W>(dice(16).map(|dice| dice.loaded_link()));
}

fn they_do_after_the_link_has_slowed<W: HandleWire>() {
    let mut verdicts = Verdicts::default();
    for (before, after) in [(100 * MBIT, MBIT), (10 * MBIT, MBIT), (MBIT, 100 * KBIT)] {
        let link = move |rate| Link::even(rate, 20).buffer(4);
        verdicts.extend(on_link::<W, _>(link(before), async move |mut line| {
            let chat = line.streams(1).await.remove(0);
            line.load(4, 0).await;
            line.wait(3.0).await;
            line.change(link(after));
            line.wait(5.0).await;
            judge(&line, chat, [4, 0]).await
        }));
    }
    verdicts.assert_all_hold();
}

/// The first message follows the start of the bulk data at once, before anything is measured.
fn check<W: HandleWire>(cases: impl IntoIterator<Item = (Link, [usize; 2])>) {
    let mut verdicts = Verdicts::default();
    for (link, streams) in cases {
        verdicts.extend(on_link::<W, _>(link, async move |mut line| {
            let chat = line.streams(1).await.remove(0);
            line.load(streams[0], streams[1]).await;
            judge(&line, chat, streams).await
        }));
    }
    verdicts.assert_all_hold();
}

type Chat = [(sansmux::SendHalf, sansmux::RecvHalf); 2];

async fn judge<W: HandleWire>(line: &Line<W>, chat: Chat, streams: [usize; 2]) -> Verdicts {
    let [(mut tx, mut rx), (mut far_tx, mut far_rx)] = chat;
    let (sim, link) = (&line.sim, line.link);
    sim.spawn(async move {
        while let Ok(Some(message)) = far_rx.recv().await {
            far_tx.send(message).await.unwrap();
        }
    });
    let (mut slowest_echo, mut slowest_pong) = (Duration::ZERO, Duration::ZERO);
    for _ in 0..12 {
        sim.sleep(Duration::from_millis(sim.random(50) as u64))
            .await;
        let start = sim.elapsed();
        tx.send(Bytes::from_static(&[7; 64])).await.unwrap();
        let mut echoed = 0;
        while echoed < 64 {
            echoed += rx.recv().await.unwrap().unwrap().len();
        }
        slowest_echo = slowest_echo.max(sim.elapsed() - start);
        let start = sim.elapsed();
        line.pair.server.ping().await.unwrap();
        slowest_pong = slowest_pong.max(sim.elapsed() - start);
    }
    let loaded = [Down, Up]
        .into_iter()
        .filter(|way| streams[*way as usize] > 0);
    let own = link.round_trip() + loaded.map(|way| link.buffer_time(way)).sum::<f64>();
    let most = if link.down.min(link.up) >= MBIT {
        0.1
    } else {
        1.0
    };
    let (case, mut verdicts) = (format!("{link:?}, {streams:?}"), Verdicts::default());
    for (what, wait) in [
        ("echo's extra", slowest_echo),
        ("pong's extra", slowest_pong),
    ] {
        verdicts.at_most(&case, what, wait.as_secs_f64() - own, most);
    }
    verdicts
}
