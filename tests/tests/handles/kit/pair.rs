//! The kit's `Pair`, which stands in for two drivers.

use std::task::Poll;
use std::time::Duration;

use sansmux::http2::{self, ClientSession, Headers, ServerSession};
use sansmux::negotiate::{Negotiator, Plan, Step};
use sansmux::testing::{Faults, Pair, Sim};
use sansmux::yamux::{Config, Session};
use sansmux::{ErrorKind, Machine, Streams, Time};

pub fn yamux(sim: &Sim, faults: Faults) -> Pair<Session, Session> {
    Pair::over(
        sim,
        faults,
        Session::client(Config::default()),
        Session::server(Config::default()),
    )
}

pub fn http2(sim: &Sim, faults: Faults) -> Pair<ClientSession, ServerSession> {
    let config = http2::Config::default;
    Pair::over(
        sim,
        faults,
        ClientSession::new(config()),
        ServerSession::new(config()),
    )
}

pub fn hostile() -> Faults {
    Faults::default().capacity(7).short_io(true).pending(true)
}

#[test]
fn a_request_crosses_a_hostile_link_and_both_ends_close() {
    for seed in 0..50 {
        let mut pair = http2(&Sim::new(seed), hostile());
        let sent = pair
            .client
            .open(Headers::request("GET", "http", "a", "/"))
            .unwrap();
        pair.client.finish(sent).unwrap();
        let (received, _) = pair
            .run_until(|pair| pair.server.accept())
            .unwrap()
            .unwrap()
            .unwrap();
        pair.server
            .respond(received, Headers::response(204))
            .unwrap();
        pair.server.close(Duration::from_secs(5));
        pair.settle();
        assert_eq!(
            pair.client
                .response(sent)
                .map(|head| head.unwrap().status()),
            Poll::Ready(Some(204))
        );
        assert!(matches!(
            (pair.client.outcome(), pair.server.outcome()),
            (Some(Ok(())), Some(Ok(())))
        ));
        assert_eq!(pair.now(), Time::ZERO);
    }
}

#[test]
fn two_negotiators_agree() {
    let [dial, listen] = [Plan::dial(["/a", "/b"]), Plan::listen(["/b"])]
        .map(|plan| Negotiator::new(&plan.unwrap()));
    let mut pair = Pair::over(&Sim::new(1), hostile(), dial, listen);
    pair.settle();
    for step in [pair.client.step(), pair.server.step()] {
        assert!(matches!(step, Poll::Ready(Ok(Step::Agreed(agreed))) if agreed.protocol() == "/b"));
    }
}

#[test]
fn time_passes_only_when_asked_and_runs_the_timers() {
    let one_way = Duration::from_millis(30);
    let mut pair = yamux(&Sim::new(0), Faults::default().delay(one_way));
    pair.advance(Duration::from_secs(3600));
    assert_eq!(pair.now(), Time::ZERO + Duration::from_secs(3600));
    assert_eq!(pair.client.stats().round_trip_time, Some(2 * one_way));
    pair.to_client().black_hole();
    let outcome = pair.run_until(|pair| pair.client.outcome().map_or(Poll::Pending, Poll::Ready));
    assert_eq!(outcome.unwrap().unwrap_err().kind(), ErrorKind::TimedOut);
}

#[test]
fn a_pipe_records_what_is_written_and_counts_what_is_read() {
    let mut pair = yamux(&Sim::new(0), hostile());
    pair.to_server().record();
    pair.settle();
    let recorded = pair.to_server().take_recorded().len() as u64;
    assert_eq!(recorded, pair.client.stats().bytes_sent);
    assert_eq!(
        pair.to_server().delivered(),
        pair.server.stats().bytes_received
    );
    assert!(recorded > 0 && pair.to_server().take_recorded().is_empty());
}
