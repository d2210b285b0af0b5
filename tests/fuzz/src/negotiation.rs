//! A negotiation whose peer starts as one of ours and goes on to send anything.
//!
//! It has to end the same however the input is split, and on a stream as on a transport. It may agree
//! only on what its plan has, and has to leave the bytes behind its last message as they were.

use std::task::Poll;

use arbitrary::Arbitrary;
use sansmux::bytes::Bytes;
use sansmux::negotiate::{Negotiator, Plan, Step};
use sansmux::yamux::{Config, Session};
use sansmux::{Error, ErrorKind, Machine, Streams, Time};

use crate::drive::{ENDLESS, drain, feed};
use crate::opening::Damage;
use crate::subject::ready;

const NOW: Time = Time::ZERO;
const NAMES: [&str; 2] = ["/a", "/b/1.0"];
const VERSIONS: [&str; 3] = ["1", "10", "9"];

/// What a listener that is asked takes, beside its names.
const WELCOME: &str = "/x";

/// A message of one way to negotiate.
pub trait Message {
    /// One of the parts that an end can play.
    fn plan(choice: u8) -> Result<Plan, Error>;

    /// Its bytes on the wire.
    fn encode(&self) -> Vec<u8>;
}

#[derive(Arbitrary, Debug)]
pub struct Talk<M> {
    plan: u8,
    is_lazy: bool,
    cuts: [u8; 3],
    peer_plan: u8,
    /// How many bytes of what that plan says are kept.
    kept: u8,
    damage: Damage,
    messages: Vec<M>,
}

/// The last step, and with an agreement the bytes that were left.
type Ending = Result<(Step, Bytes), ErrorKind>;

impl<M: Message> Talk<M> {
    pub fn check(&self) {
        let plan = M::plan(self.plan).expect("the names are valid");
        let plan = if self.is_lazy { plan.lazy() } else { plan };
        let peer_plan = M::plan(self.peer_plan).expect("the names are valid");
        let mut input = self.damage.apply(answers_to(&plan, &peer_plan));
        input.truncate(self.kept.into());
        input.extend(self.messages.iter().flat_map(M::encode));
        let whole = on_transport(&plan, &input, &[]);
        assert_eq!(whole, on_transport(&plan, &input, &self.cuts));
        assert_eq!(whole.0, on_stream(&plan, &input, &self.cuts));
        if let Ok((step, surplus)) = whole.0 {
            assert!(input.ends_with(&surplus));
            let own = &input[..input.len() - surplus.len()];
            assert_eq!(
                on_transport(&plan, own, &[]).0,
                Ok((step.clone(), Bytes::new()))
            );
            assert!(on_transport(&plan, &own[..own.len() - 1], &[]).0.is_err());
            if let Step::Agreed(agreed) = step {
                let name = agreed.protocol();
                assert!(NAMES.contains(&name) || name.starts_with(WELCOME));
                assert!(
                    agreed
                        .version()
                        .is_none_or(|version| VERSIONS.contains(&version))
                );
            }
        }
    }
}

/// All that a negotiator with `peer_plan` says to one with `plan`.
fn answers_to(plan: &Plan, peer_plan: &Plan) -> Vec<u8> {
    let (mut own, mut peer) = (Negotiator::new(plan), Negotiator::new(peer_plan));
    let mut answers = Vec::new();
    for _ in 0..=NAMES.len() + 1 {
        peer.receive(NOW, &drain(&mut own, NOW));
        let answer = drain(&mut peer, NOW);
        own.receive(NOW, &answer);
        answers.extend(answer);
    }
    answers
}

/// Takes steps until one is the last. The input has ended, so there is nothing to wait for.
fn conclude<M: Machine>(
    machine: &mut M,
    step: impl Fn(&mut M) -> Poll<Result<Step, Error>>,
    answer: impl Fn(&mut M, bool),
) -> (Result<Step, ErrorKind>, Vec<u8>) {
    let mut output = Vec::new();
    for _ in 0..ENDLESS {
        output.extend(drain(machine, NOW));
        match step(machine) {
            Poll::Ready(Ok(Step::Asked(name))) => answer(machine, name.starts_with(WELCOME)),
            Poll::Ready(Ok(Step::Assumed(_))) | Poll::Pending => {}
            Poll::Ready(last) => return (last.map_err(|error| error.kind()), output),
        }
    }
    panic!("the negotiation never ends");
}

fn on_transport(plan: &Plan, input: &[u8], cuts: &[u8]) -> (Ending, Vec<u8>) {
    let mut negotiator = Negotiator::new(plan);
    feed(&mut negotiator, NOW, input, cuts);
    negotiator.receive_eof();
    let (last, output) = conclude(&mut negotiator, Negotiator::step, Negotiator::answer);
    let outcome = negotiator.outcome().expect("the last step has come");
    assert_eq!(outcome.is_ok(), last.is_ok());
    (last.map(|step| (step, negotiator.take_surplus())), output)
}

fn on_stream(plan: &Plan, input: &[u8], cuts: &[u8]) -> Ending {
    const DATA_THAT_OPENS_AND_FINISHES_1: [u8; 8] = [0, 0, 0, 1 | 4, 0, 0, 0, 1];
    let mut session = Session::server(Config::default());
    let length = (input.len() as u32).to_be_bytes();
    session.receive(
        NOW,
        &[&DATA_THAT_OPENS_AND_FINISHES_1[..], &length].concat(),
    );
    let key = ready(session.accept()).expect("the stream is open");
    session.negotiate(key, plan).expect("both halves are held");
    feed(&mut session, NOW, input, cuts);
    let (last, _) = conclude(
        &mut session,
        |s| s.negotiation_step(key),
        |s, take| s.answer(key, take),
    );
    last.map(|step| {
        let rest = ready(session.recv_to_end(key, input.len()).map_ok(Some));
        (step, rest.expect("the peer has finished"))
    })
}

#[derive(Arbitrary, Debug)]
pub enum Text {
    Known(u8),
    Bytes(Vec<u8>),
}

impl Text {
    fn among<'a>(&'a self, known: &[&'a str]) -> &'a [u8] {
        match self {
            Self::Known(choice) => known[usize::from(*choice) % known.len()].as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

#[derive(Arbitrary, Debug)]
pub enum Multistream {
    Line(Text),
    List(Vec<Text>),
    Raw(Vec<u8>),
}

fn line(text: &[u8]) -> Vec<u8> {
    let varint = match text.len() + 1 {
        len @ ..0x80 => vec![len as u8],
        len => vec![len as u8 | 0x80, (len >> 7) as u8],
    };
    [&varint, text, b"\n"].concat()
}

impl Message for Multistream {
    fn plan(choice: u8) -> Result<Plan, Error> {
        match choice % 5 {
            0 => Plan::dial(NAMES),
            1 => Plan::dial(&NAMES[..1]),
            2 => Plan::listen(NAMES).map(|plan| plan.max_proposals(3)),
            3 => Plan::listen(NAMES).map(Plan::ask_about_others),
            _ => Ok(Plan::list()),
        }
    }

    fn encode(&self) -> Vec<u8> {
        let known = [
            "/multistream/1.0.0",
            "na",
            "ls",
            NAMES[0],
            NAMES[1],
            WELCOME,
        ];
        let line_of = |text: &Text| line(text.among(&known));
        match self {
            Self::Line(text) => line_of(text),
            Self::List(names) => line(&names.iter().flat_map(line_of).collect::<Vec<_>>()),
            Self::Raw(bytes) => bytes.clone(),
        }
    }
}

#[derive(Arbitrary, Debug)]
pub enum Tentacle {
    /// A valid table, until it is damaged.
    Table {
        name: Text,
        versions: Vec<Text>,
        damage: Damage,
    },
    Raw(Vec<u8>),
}

fn word(number: usize) -> [u8; 4] {
    (number as u32).to_le_bytes()
}

fn string(text: &[u8]) -> Vec<u8> {
    [&word(text.len()), text].concat()
}

/// A molecule table or list: its size, an offset for each item, and the items.
fn molecule(items: &[Vec<u8>]) -> Vec<u8> {
    let (mut offsets, mut end) = (Vec::new(), 4 + 4 * items.len());
    for item in items {
        offsets.extend(word(end));
        end += item.len();
    }
    [&word(end)[..], &offsets, &items.concat()].concat()
}

impl Message for Tentacle {
    fn plan(choice: u8) -> Result<Plan, Error> {
        match choice % 3 {
            0 => Plan::tentacle_dial(NAMES[0], VERSIONS),
            1 => Plan::tentacle_dial(NAMES[0], &VERSIONS[..1]),
            _ => Plan::tentacle_listen(NAMES.map(|name| (name, VERSIONS))),
        }
    }

    fn encode(&self) -> Vec<u8> {
        match self {
            Self::Table {
                name,
                versions,
                damage,
            } => {
                let versions: Vec<_> = versions
                    .iter()
                    .map(|v| string(v.among(&VERSIONS)))
                    .collect();
                let table =
                    damage.apply(molecule(&[string(name.among(&NAMES)), molecule(&versions)]));
                let len = table.len();
                [&(len as u32).to_be_bytes()[..], &table].concat()
            }
            Self::Raw(bytes) => bytes.clone(),
        }
    }
}
