//! Every case against a scripted peer, at every split of its bytes.

use std::task::Poll;

use sansmux::negotiate::{Negotiator, Step};
use sansmux::{Error, Event, Machine, StreamKey, Streams};
use sansmux_tests::by_hand::{NOW, output_at, read_all, ready};
use sansmux_tests::negotiation::{self as cases, Case, Seen, predicate};
use sansmux_tests::on_every_pure_wire;
use sansmux_tests::pure_wire::{Deliver, PureWire, Sessions};

use super::conclusion;

on_every_pure_wire!(every_case_holds_at_every_split_and_costs_only_its_stream);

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
