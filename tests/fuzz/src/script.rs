//! One machine, and a peer that starts as one of ours and goes on to send anything.
//!
//! The script runs twice, with the input whole and in pieces, and both runs have to give the
//! application the same answers and the peer the same bytes. Then the machine has to end, and hold nothing.

use std::time::Duration;

use arbitrary::Arbitrary;
use sansmux::{Machine, Time};

use crate::application::{Answer, Application, Call};
use crate::drive::{drain, feed, run_out};
use crate::frames::Frame;
use crate::opening::{Damage, Opening};
use crate::subject::{Setup, Subject};

#[derive(Arbitrary, Debug)]
pub struct Script<F> {
    setup: Setup,
    opening: Opening,
    end: End,
    cuts: [u8; 3],
    steps: Vec<Step<F>>,
}

#[derive(Arbitrary, Debug)]
enum End {
    Silence,
    Eof,
    Drop,
}

#[derive(Arbitrary, Debug)]
enum Step<F> {
    Receive(F),
    ReceiveTogether(F, F),
    /// What our own machine at the other end sends after a call.
    Relay(Call, Damage),
    Call(Call),
    Serve,
    Write,
    Wait(u16),
}

impl<F: Frame> Script<F> {
    pub fn check<M: Subject>(&self) {
        let (whole, split) = (self.run::<M>(&[]), self.run::<M>(&self.cuts));
        // A budget counts the blocks that the input came in, so under one the split may decide what is shed.
        if !self.setup.has_budget {
            for (index, (whole, split)) in whole.iter().zip(&split).enumerate() {
                assert_eq!(
                    whole, split,
                    "answer {index} depends on how the input is split"
                );
            }
        }
    }

    fn run<M: Subject>(&self, cuts: &[u8]) -> Vec<Answer> {
        let mut application = Application::<M>::new(self.setup);
        let mut peer = Application::<M::Peer>::new(self.setup.opposite());
        let (mut now, mut answers) = (Time::ZERO, Vec::new());
        for turn in self.opening.turns() {
            if turn.is_client == M::IS_CLIENT.unwrap_or(self.setup.is_client) {
                answers.push(application.call(turn.call));
            } else {
                peer.call(turn.call);
            }
            (peer.machine).receive(now, &drain(&mut application.machine, now));
            feed(
                &mut application.machine,
                now,
                &drain(&mut peer.machine, now),
                cuts,
            );
        }
        for step in &self.steps {
            let machine = &mut application.machine;
            match step {
                Step::Receive(frame) => feed(machine, now, &frame.encode(), cuts),
                Step::ReceiveTogether(first, second) => {
                    feed(
                        machine,
                        now,
                        &[first.encode(), second.encode()].concat(),
                        cuts,
                    );
                }
                Step::Relay(call, damage) => {
                    peer.call(*call);
                    feed(
                        machine,
                        now,
                        &damage.apply(drain(&mut peer.machine, now)),
                        cuts,
                    );
                }
                Step::Call(call) => answers.push(application.call(*call)),
                Step::Serve => answers.extend(application.serve()),
                Step::Write => {
                    let output = drain(machine, now);
                    peer.machine.receive(now, &output);
                    answers.push(Answer::Bytes(output.into()));
                }
                Step::Wait(millis) => {
                    now = now + Duration::from_millis((*millis).into());
                    machine.tick(now);
                }
            }
        }
        answers.extend(application.serve());
        let machine = &mut application.machine;
        match self.end {
            End::Silence => {}
            End::Eof => machine.receive_eof(),
            End::Drop => {
                application.check_drop();
                return answers;
            }
        }
        answers.push(Answer::Bytes(drain(machine, now).into()));
        run_out(machine, now);
        answers.push(Answer::Other(Box::new(machine.outcome())));
        application.check_nothing_is_left();
        answers
    }
}
