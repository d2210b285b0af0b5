//! One machine, and a peer that sends anything.
//!
//! The script runs twice, with the input whole and in pieces, and both runs have to give the
//! application the same answers and the peer the same bytes. Then the machine has to end, and hold nothing.

use std::time::Duration;

use arbitrary::Arbitrary;
use sansmux::Time;

use crate::application::{Answer, Application, Call};
use crate::drive::{drain, feed, run_out};
use crate::frames::Frame;
use crate::subject::{OPEN, Setup, Subject};

#[derive(Arbitrary, Debug)]
pub struct Script<F> {
    setup: Setup,
    skips_greeting: bool,
    own_streams: u8,
    ends_input: bool,
    cuts: [u8; 3],
    steps: Vec<Step<F>>,
}

#[derive(Arbitrary, Debug)]
enum Step<F> {
    Receive(F),
    ReceiveTogether(F, F),
    Call(Call),
    Serve,
    Write,
    Wait(u16),
}

impl<F: Frame> Script<F> {
    pub fn check<M: Subject>(&self) {
        let (whole, split) = (self.run::<M>(&[]), self.run::<M>(&self.cuts));
        for (index, (whole, split)) in whole.iter().zip(&split).enumerate() {
            assert_eq!(
                whole, split,
                "answer {index} depends on how the input is split"
            );
        }
    }

    fn run<M: Subject>(&self, cuts: &[u8]) -> Vec<Answer> {
        let mut application = Application::<M>::new(self.setup);
        let (mut now, mut answers) = (Time::ZERO, Vec::new());
        if !self.skips_greeting {
            feed(
                &mut application.machine,
                now,
                &[M::PREFACE, F::GREETING].concat(),
                cuts,
            );
        }
        for _ in 0..self.own_streams % 4 {
            application.call(Call::Start(OPEN));
            drain(&mut application.machine, now);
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
                Step::Call(call) => answers.push(application.call(*call)),
                Step::Serve => answers.extend(application.serve()),
                Step::Write => answers.push(Answer::Bytes(drain(machine, now).into())),
                Step::Wait(millis) => {
                    now = now + Duration::from_millis((*millis).into());
                    machine.tick(now);
                }
            }
        }
        answers.extend(application.serve());
        let machine = &mut application.machine;
        if self.ends_input {
            machine.receive_eof();
        }
        answers.push(Answer::Bytes(drain(machine, now).into()));
        run_out(machine, now);
        answers.push(Answer::Other(Box::new(machine.outcome())));
        application.check_nothing_is_left();
        answers
    }
}
