//! Every case against a scripted peer, in each of the four forms of the API.

use std::task::Poll;

use sansmux::negotiate::{Negotiator, Step};
use sansmux::testing::{End, Sim};
use sansmux::{Error, Event, Machine, Negotiated, Stream, StreamKey, Streams};
use sansmux_tests::by_hand::{NOW, output_at, read_all, ready};
use sansmux_tests::harness::*;
use sansmux_tests::pure_wire::{Deliver, PureWire, Sessions};
use sansmux_tests::wire::Wire;
use sansmux_tests::{on_every_pure_wire, on_every_wire, scenarios};

use crate::cases::{self, Case, Part, Seen, predicate};
use crate::ends::*;

on_every_pure_wire!(every_case_holds_at_every_split_and_costs_only_its_stream);
on_every_wire!(every_case_holds_and_costs_only_its_stream);
scenarios!(on_a_transport: every_case_holds = super::every_case_holds_on_a_transport);

/// Byte by byte, and in two at every place. The middle of a very long message is all alike.
fn splits(bytes: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    let cuts = (0..=bytes.len()).filter(|cut| *cut < 100 || bytes.len() - cut < 20);
    let halves = cuts.map(|cut| vec![&bytes[..cut], &bytes[cut..]]);
    halves.chain([bytes.chunks(1).collect()])
}

#[test]
fn every_case_holds_for_a_negotiator_at_every_split() {
    for case in cases::all() {
        for pieces in splits(&case.hears) {
            case.check(&run_negotiator(&case, &pieces));
        }
    }
}

fn run_negotiator(case: &Case, pieces: &[&[u8]]) -> Seen {
    let mut negotiator = Negotiator::new(&case.part.plan());
    let mut said = Vec::new();
    for piece in pieces.iter().map(Some).chain([None]) {
        match piece {
            Some(piece) => negotiator.receive(NOW, piece),
            None => negotiator.receive_eof(),
        }
        while let Poll::Ready(Ok(Step::Asked(name))) = negotiator.step() {
            negotiator.answer(predicate(&name));
        }
        said.extend(output_at(&mut negotiator, NOW));
    }
    let outcome = conclusion(negotiator.step()).unwrap();
    assert_eq!(negotiator.outcome().unwrap().is_ok(), outcome.is_ok());
    assert_eq!(negotiator.deadline(), None);
    Seen {
        outcome,
        said,
        surplus: Some(negotiator.take_surplus().into()),
    }
}

fn every_case_holds_at_every_split_and_costs_only_its_stream<W: PureWire>() {
    for case in cases::all() {
        let mut sessions = W::sessions();
        let (near, far) = W::stream(&mut sessions);
        for pieces in splits(&case.hears) {
            case.check(&run_on_sessions(&mut sessions, &case, &pieces));
        }
        sessions.deliver(near, b"alive");
        assert_eq!(read_all(&mut sessions.server, far).0, b"alive");
        let stats = sessions.server.stats();
        assert_eq!(
            (
                stats.peer_streams,
                stats.queued_to_read,
                stats.queued_to_send
            ),
            (1, 0, 0)
        );
    }
}

/// The server asks again only after an event, so a missing one shows.
fn run_on_sessions<W: PureWire>(sessions: &mut Sessions<W>, case: &Case, pieces: &[&[u8]]) -> Seen {
    let (near, far) = W::stream(sessions);
    sessions.server.negotiate(far, &case.part.plan()).unwrap();
    let mut outcome = proceed(&mut sessions.server, far);
    for piece in pieces.iter().map(Some).chain([None]) {
        let sent = match piece {
            Some(piece) => ready(sessions.client.send(near, &mut piece.to_vec().into())),
            None => sessions.client.finish(near),
        };
        assert!(sent.is_ok() || matches!(outcome, Some(Err(_))), "{sent:?}");
        while sessions.server_events().contains(&Event::Negotiated(far)) && outcome.is_none() {
            outcome = proceed(&mut sessions.server, far);
        }
    }
    let outcome = outcome.expect("no event told of the end");
    let (said, ending) = read_all(&mut sessions.client, near);
    assert_eq!(matches!(ending, Poll::Ready(Err(_))), outcome.is_err());
    let surplus = Some(read_all(&mut sessions.server, far).0);
    sessions.client.release_send(near);
    sessions.client.release_recv(near);
    sessions.server.release_send(far);
    sessions.server.release_recv(far);
    sessions.settle();
    Seen {
        outcome,
        said,
        surplus,
    }
}

fn proceed(streams: &mut impl Streams, key: StreamKey) -> Option<Result<String, Error>> {
    loop {
        match streams.negotiation_step(key) {
            Poll::Ready(Ok(Step::Asked(name))) => streams.answer(key, predicate(&name)),
            step => return conclusion(step),
        };
    }
}

async fn every_case_holds_and_costs_only_its_stream<W: Wire>(sim: Sim) {
    let pair = Pair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    sim.spawn(echo(far));
    for case in cases::all() {
        let (mut peer, mut stream) = streams(&pair).await;
        if sim.random(2) == 0 {
            std::mem::swap(&mut peer, &mut stream);
        }
        peer.send(case.hears.clone().into()).await.unwrap();
        peer.finish().unwrap();
        if sim.random(2) == 0 {
            sim.settle().await;
        }
        let outcome = play_on_stream(&mut stream, &case.part).await;
        assert_eq!(stream.finish().is_ok(), outcome.is_ok());
        assert!(outcome.is_ok() || stream.stats().queued_to_read == 0);
        let (said, surplus) = (drain(&mut peer).await, Some(drain(&mut stream).await));
        case.check(&Seen {
            outcome,
            said,
            surplus,
        });
    }
    round_trip(&sim, near, 1, 300 * KIB).await;
    pair.assert_nothing_held().await;
}

async fn play_on_stream(stream: &mut Stream, part: &Part) -> Result<String, Error> {
    Ok(match part {
        Part::Plain(plan) => describe(&stream.negotiate(plan).await?),
        Part::Asking(plan) => describe(&stream.negotiate_with_predicate(plan, predicate).await?),
        Part::Listing => stream.list_protocols().await?.join(" "),
    })
}

async fn every_case_holds_on_a_transport(sim: Sim) {
    for case in cases::all() {
        let (mut peer, end) = sim.link(faults(&sim));
        let (handle, hears) = (sim.clone(), case.hears.clone());
        let is_listing = matches!(case.part, Part::Listing);
        let peer = sim.spawn(async move {
            // A listing drops the transport at the answer, so that has to follow the question.
            if is_listing {
                handle.settle().await;
            }
            // The other end may fail and go before it has heard everything.
            if say(&mut peer, &hears).await.is_ok() {
                shut_down(&mut peer).await;
            }
            read_to_end(&mut peer).await.unwrap()
        });
        let (outcome, surplus) = match play_on_transport(&sim, end, &case.part).await {
            Ok((outcome, surplus)) => (Ok(outcome), surplus),
            Err(error) => (Err(error), None),
        };
        let said = peer.await;

        case.check(&Seen {
            outcome,
            said,
            surplus,
        });
    }
}

async fn play_on_transport(
    sim: &Sim,
    end: End,
    part: &Part,
) -> Result<(String, Option<Vec<u8>>), Error> {
    let clock = sim.clock();
    let mut negotiated = match part {
        Part::Plain(plan) => Negotiated::new(end, clock, plan).await?,
        Part::Asking(plan) => Negotiated::with_predicate(end, clock, plan, predicate).await?,
        Part::Listing => {
            return Ok((
                Negotiated::list_protocols(end, clock).await?.join(" "),
                None,
            ));
        }
    };
    let outcome = describe(negotiated.agreement());
    if sim.random(2) == 0 {
        return Ok((outcome, Some(read_to_end(&mut negotiated).await.unwrap())));
    }
    let (mut end, surplus) = negotiated.into_parts().await?;
    Ok((
        outcome,
        Some([surplus.into(), read_to_end(&mut end).await.unwrap()].concat()),
    ))
}
