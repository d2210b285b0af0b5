//! Every event in every state that a stream can reach, held against the diagram.

use std::vec;
use std::vec::Vec;

use super::{Event, Handles, Lifecycle, Quota, RecvState, SendState, State};

const EVENTS: [Event; 19] = [
    Event::Admit,
    Event::SendOpening,
    Event::Withhold,
    Event::HandOver,
    Event::Discard,
    Event::Finish,
    Event::SendFin,
    Event::RecvFin,
    Event::ReleaseSend,
    Event::ReleaseRecv,
    Event::Reset,
    Event::ResetAfterDrain,
    Event::Shed,
    Event::Close,
    Event::Fail,
    Event::Lose,
    Event::Exempt,
    Event::Hold,
    Event::Unhold,
];

/// Each reachable state with each event, and the state that follows.
fn transitions() -> Vec<(State, Event, State)> {
    let mut states = vec![State::QUEUED, State::ADMITTED, State::INCOMING];
    let mut transitions = Vec::new();
    while let Some(&state) = states.get(transitions.len() / EVENTS.len()) {
        for event in EVENTS {
            let next = state.next(event);
            transitions.push((state, event, next));
            if !states.contains(&next) {
                states.push(next);
            }
        }
    }
    transitions
}

/// Checks that `part` changes along these edges, each by exactly these events, and in no other way.
#[track_caller]
fn assert_edges<T: Copy + PartialEq + core::fmt::Debug>(
    part: fn(State) -> T,
    edges: &[(T, T, &[Event])],
) {
    let mut seen = Vec::new();
    for (before, event, after) in transitions() {
        let edge = (part(before), part(after), event);
        if edge.0 != edge.1 && !seen.contains(&edge) {
            let is_drawn = |(from, to, events): &(T, T, &[Event])| {
                (*from, *to) == (edge.0, edge.1) && events.contains(&event)
            };
            assert!(edges.iter().any(is_drawn), "{edge:?} from {before:?}");
            seen.push(edge);
        }
    }
    for (from, to, events) in edges {
        for event in *events {
            let edge = (*from, *to, *event);
            assert!(seen.contains(&edge), "{edge:?} never happens");
        }
    }
}

/// The last two end a stream only while it is `Opening`.
const ENDS_UNOPENED: &[Event] = &[
    Event::Reset,
    Event::Shed,
    Event::Close,
    Event::ReleaseSend,
    Event::ReleaseRecv,
];

#[test]
fn the_lifecycle_moves_as_drawn() {
    use {Event::*, Lifecycle::*};
    assert_edges(
        |state| state.lifecycle,
        &[
            (Queued, Admitted, &[Admit]),
            (Queued, Closed, ENDS_UNOPENED),
            (Admitted, Open, &[SendOpening]),
            (Admitted, Closed, ENDS_UNOPENED),
            (Open, ResetQueued, &[Reset, Shed, Discard]),
            (Open, Closed, &[Close, SendFin, RecvFin]),
            (ResetQueued, Closed, &[Close]),
        ],
    );
}

#[test]
fn the_send_half_moves_as_drawn() {
    use {Event as E, SendState::*};
    let lost = &[ENDS_UNOPENED, &[E::Lose]].concat();
    assert_edges(
        |state| state.send,
        &[
            (Open, FinQueued, &[E::Finish]),
            (Open, ResetAfterDrain, &[E::ReleaseSend, E::ResetAfterDrain]),
            (FinQueued, FinSent, &[E::SendFin]),
            (Open, Lost, lost),
            (FinQueued, Lost, lost),
            (ResetAfterDrain, Lost, lost),
            (FinSent, Lost, &[E::Lose]),
        ],
    );
}

#[test]
fn the_receive_half_moves_as_drawn() {
    use {Event::*, RecvState::*};
    let failed = [ENDS_UNOPENED, &[Fail, ResetAfterDrain, Discard]].concat();
    assert_edges(
        |state| state.recv,
        &[
            (Open, Finished, &[RecvFin]),
            (Open, Failed, &failed),
            (Finished, Failed, &[Shed]),
        ],
    );
}

#[test]
fn the_handles_the_quota_and_the_hold_move_as_drawn() {
    use {Event::*, Handles::*};
    assert_edges(
        |state| state.handles,
        &[
            (Unaccepted, Both, &[HandOver]),
            (Unaccepted, None, &[Discard]),
            (Both, Opening, &[Withhold]),
            (Opening, Both, &[HandOver]),
            (Opening, RecvOnly, &[ReleaseSend]),
            (Opening, SendOnly, &[ReleaseRecv]),
            (Both, RecvOnly, &[ReleaseSend]),
            (Both, SendOnly, &[ReleaseRecv]),
            (RecvOnly, None, &[ReleaseRecv]),
            (SendOnly, None, &[ReleaseSend]),
        ],
    );
    assert_edges(
        |state| state.quota,
        &[
            (Quota::Own, Quota::Exempt, &[Exempt]),
            (Quota::Peer, Quota::Exempt, &[Exempt]),
        ],
    );
    assert_edges(
        |state| state.on_hold,
        &[(false, true, &[Hold]), (true, false, &[Unhold])],
    );
}

#[test]
fn every_reachable_state_is_consistent() {
    for (before, event, state) in transitions() {
        let rules = [
            // Both FINs close a stream.
            !state.is_on_wire()
                || state.send != SendState::FinSent
                || state.recv != RecvState::Finished,
            // Nothing waits on a stream that is over.
            !state.is_over()
                || (state.send != SendState::FinQueued && state.recv != RecvState::Open),
            // A half with no handle ends by itself.
            state.is_over()
                || state.has_writer()
                || state.handles == Handles::Unaccepted
                || state.send != SendState::Open,
            // A cancelled open sends nothing.
            before.handles != Handles::Opening || event == Event::HandOver || !state.is_on_wire(),
            state.quota != Quota::Exempt || state.handles == Handles::None,
            // Only a handle keeps a closed stream, and no event brings one back.
            !before.is_freed() || state.is_freed(),
        ];
        assert_eq!(rules, [true; 6], "{before:?}, {event:?}, {state:?}");
    }
}

#[test]
fn every_reachable_state_can_be_freed() {
    for (state, ..) in transitions() {
        let events = [
            Event::Discard,
            Event::ReleaseSend,
            Event::ReleaseRecv,
            Event::Close,
        ];
        assert!(events.into_iter().fold(state, State::next).is_freed());
    }
}
