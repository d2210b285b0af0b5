//! Only the client is ours.

use std::cell::Cell;
use std::rc::Rc;

use sansmux::Urgency;
use sansmux::testing::Sim;
use sansmux_tests::handle_wire::{Http, Role};
use sansmux_tests::harness::{KIB, MIB};

use crate::random::dice;
use crate::rig::Way::{Down, Up};
use crate::rig::*;
use crate::stock::{Dialect, Server};
use crate::throughput::{judge, settling_time};

sansmux_tests::on_every_handle!(
    links_are_filled,
    a_longer_path_is_followed,
    the_most_urgent_upload_gets_nine_tenths,
);

/// It limits no upload here.
const LARGE_WINDOW: usize = 16 * MIB;

fn links_are_filled<W: Dialect>() {
    let chosen = [
        (Link::uneven(100 * MBIT, 10 * MBIT, 20), [1, 1]),
        (Link::uneven(50 * MBIT, MBIT, 20), [1, 1]),
        (Link::even(400 * MBIT, 100), [1, 0]),
    ];
    let mut verdicts = Verdicts::default();
    for (link, streams) in chosen
        .into_iter()
        .chain(dice(12).map(|dice| dice.loaded_link()))
    {
        let uploads = vec![Urgency::default(); streams[1]];
        run::<W>(
            link,
            LARGE_WINDOW,
            streams[0],
            uploads,
            &mut verdicts,
            async move |traffic, _| {
                traffic.wait(settling_time(link, streams)).await;
                judge(&traffic, &format!("{link:?}, {streams:?}"), streams).await
            },
        );
    }
    verdicts.assert_all_hold();
}

fn a_longer_path_is_followed<W: Dialect>() {
    let mut verdicts = Verdicts::default();
    let link = |round_trip| Link::even(50 * MBIT, round_trip);
    run::<W>(
        link(10),
        LARGE_WINDOW,
        1,
        vec![],
        &mut verdicts,
        async move |mut traffic, _| {
            traffic.wait(2.0).await;
            traffic.change(link(300));
            traffic.wait(15.0).await;
            judge(&traffic, "a longer path", [1, 0]).await
        },
    );
    verdicts.assert_all_hold();
}

/// The server's window is one that can fill each link, but no send buffer as well.
fn the_most_urgent_upload_gets_nine_tenths<W: Dialect>() {
    let mut verdicts = Verdicts::default();
    for link in [
        Link::even(MBIT, 100),
        Link::even(10 * MBIT, 20).buffer(1024),
        Link::even(20 * MBIT, 10).buffer(4),
        Link::even(100 * MBIT, 2),
    ] {
        run::<W>(
            link,
            256 * KIB,
            0,
            contenders(),
            &mut verdicts,
            async move |traffic, _| {
                let round = link.round_trip() + link.buffer_time(Up);
                traffic.wait(1.0 + 20.0 * round).await;
                let shares = traffic.measure(2.0 + 20.0 * round).await;
                let mut verdicts = Verdicts::default();
                verdicts.at_least(&format!("{link:?}"), "urgent share", shares.0[0].1, 0.9);
                verdicts
            },
        );
    }
    verdicts.assert_all_hold();
}

#[test]
fn a_grpc_server_finds_no_ping_to_object_to() {
    let mut verdicts = Verdicts::default();
    for link in [
        Link::uneven(50 * MBIT, MBIT, 20),
        Link::even(20 * MBIT, 200),
    ] {
        for (downloads, uploads) in [(1, vec![]), (2, contenders()), (0, contenders())] {
            run::<Http>(
                link,
                256 * KIB,
                downloads,
                uploads,
                &mut verdicts,
                async move |traffic, strikes| {
                    let shares = traffic.measure(10.0).await;
                    let (case, mut verdicts) =
                        (format!("{link:?}, {downloads}"), Verdicts::default());
                    verdicts.at_least(&case, "shares", shares.total(Down) + shares.total(Up), 0.8);
                    verdicts.at_most(&case, "strikes", strikes.get().into(), 0.0);
                    verdicts
                },
            );
        }
    }
    verdicts.assert_all_hold();
}

fn contenders() -> Vec<Urgency> {
    [vec![Urgency::HIGHEST], vec![Urgency::default(); 8]].concat()
}

/// Runs `scenario` beside endless uploads and downloads. It is given the count of the server's strikes.
fn run<W: Dialect>(
    link: Link,
    window: usize,
    downloads: usize,
    uploads: Vec<Urgency>,
    verdicts: &mut Verdicts,
    scenario: impl AsyncFnOnce(Traffic, Rc<Cell<u32>>) -> Verdicts + 'static,
) {
    let runner = Sim::new(link.down ^ link.round_trip_ms);
    let sim = runner.clone();
    let main = async move {
        let (near, far) = sim.link(link.faults());
        let mut traffic = Traffic::new(&sim, link, [far.outgoing(), near.outgoing()]);
        let counted = uploads.iter().map(|_| Some(traffic.add(Up)));
        let plan = counted.chain(vec![None; downloads]).collect();
        let server = Server::new::<W>(far, window as u32, plan);
        let strikes = Rc::clone(&server.strikes);
        sim.spawn(server.run::<W>());
        let (client, driver) = W::start(Role::Client, near, sim.clock());
        sim.spawn(driver);
        let (mut opened, mut kept) = (Vec::new(), (Vec::new(), Vec::new()));
        for _ in 0..uploads.len() + downloads {
            opened.push(client.open().await.unwrap());
        }
        let streams = futures::future::join_all(opened.into_iter().map(split)).await;
        for (index, (tx, rx)) in streams.into_iter().enumerate() {
            if let Some(urgency) = uploads.get(index) {
                traffic.send_for_ever(tx, *urgency);
                kept.0.push(rx);
            } else {
                traffic.watch(Down, rx);
                kept.1.push(tx);
            }
        }
        scenario(traffic, strikes).await
    };
    verdicts.extend(runner.run(main).unwrap());
}
