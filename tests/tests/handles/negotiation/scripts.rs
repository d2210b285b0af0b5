//! Every case against a scripted peer, on a stream and on a transport.

use sansmux::testing::{End, Sim};
use sansmux::{Error, Negotiated, Stream};
use sansmux_tests::handle_wire::HandleWire;
use sansmux_tests::harness::*;
use sansmux_tests::negotiation::{self as cases, Part, Seen, describe, predicate};
use sansmux_tests::{on_every_wire, scenarios};

use super::ends::*;

on_every_wire!(every_case_holds_and_costs_only_its_stream);
scenarios!(on_a_transport: every_case_holds = super::every_case_holds_on_a_transport);

async fn every_case_holds_and_costs_only_its_stream<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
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
