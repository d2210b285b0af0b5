//! Two machines, each the other's peer, and calls in any order on both of their sides.
//!
//! Neither may find the other breaking the protocol, each read has to give the bytes that are due, and
//! a driver that is not asked to poll may miss nothing. Then both have to end, and hold nothing.

use std::task::Poll;
use std::time::Duration;

use arbitrary::Arbitrary;
use sansmux::bytes::Bytes;
use sansmux::http2::{ClientSession, ServerSession};
use sansmux::{Action, Cause, ErrorKind, Time, yamux};

use crate::application::{Answer, Application, Call, Size, StreamCall, text};
use crate::drive::{carry_out, drain, feed, run_out};
use crate::opening::Opening;
use crate::subject::{Setup, Subject, ready};

#[derive(Arbitrary, Debug)]
pub struct Program {
    is_yamux: bool,
    setups: [Setup; 2],
    opening: Opening,
    steps: Vec<Step>,
}

#[derive(Arbitrary, Debug)]
enum Step {
    Client(Move),
    Server(Move),
    /// Each end in turn writes all that it has, and the other reads it.
    Exchange,
    Wait(u16),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Move {
    Call(Call),
    /// A call on a stream, so that those are drawn more often.
    Stream(u8, StreamCall),
    /// One of the reads whose answer is a piece as it arrived.
    Piece(u8, Piece),
    Transport(Io),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Piece {
    Recv,
    UpTo(Size),
    Lend,
    Consume(Size),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Io {
    Poll,
    Complete(Size),
    Receive(Size),
    Tick,
    TickEarlier,
    Vectored(bool),
    Misplaced(Misplaced),
}

/// A report that nothing asked for, or a failure.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Misplaced {
    FlushDone,
    ShutdownDone,
    WriteFailed,
    ReadFailed,
    Eof,
    Abort,
}

impl Program {
    pub fn check(&self) {
        if self.is_yamux {
            self.run::<yamux::Session, yamux::Session>();
        } else {
            self.run::<ClientSession, ServerSession>();
        }
    }

    fn run<C: Subject, S: Subject>(&self) {
        let is_plain = !self.steps.iter().any(Step::negotiates);
        let mut client = End::<C>::new(self.setups[0], true, is_plain);
        let mut server = End::<S>::new(self.setups[1], false, is_plain);
        let mut now = Time::ZERO;
        let opening = self.opening.turns().into_iter().flat_map(|turn| {
            let end = [Step::Server, Step::Client][usize::from(turn.is_client)];
            [end(Move::Call(turn.call)), Step::Exchange, Step::Exchange]
        });
        let opening: Vec<_> = opening.collect();
        for step in opening.iter().chain(&self.steps) {
            match step {
                Step::Client(next) => client.make(*next, now, &mut server.output),
                Step::Server(next) => server.make(*next, now, &mut client.output),
                Step::Exchange => {
                    client.exchange(now, &mut server.output);
                    server.exchange(now, &mut client.output);
                }
                Step::Wait(millis) => now = now + Duration::from_millis((*millis).into()),
            }
        }
        client.conclude(now, &mut server.output);
        server.conclude(now, &mut client.output);
        client.application.check_nothing_is_left();
        server.application.check_nothing_is_left();
    }
}

impl Step {
    fn negotiates(&self) -> bool {
        let (Self::Client(next) | Self::Server(next)) = self else {
            return false;
        };
        matches!(
            next,
            Move::Call(Call::Stream(_, StreamCall::Negotiate(_)))
                | Move::Stream(_, StreamCall::Negotiate(_))
        )
    }
}

struct End<M> {
    application: Application<M>,
    action: Option<Action>,
    /// Written, and not yet read by the peer.
    output: Vec<u8>,
    /// The last poll gave no action with none out, and there was no report or tick since.
    is_asleep: bool,
    /// The streams carry only the text, and no negotiation.
    is_plain: bool,
}

impl<M: Subject> End<M> {
    fn new(mut setup: Setup, is_client: bool, is_plain: bool) -> Self {
        setup.is_client = is_client;
        Self {
            application: Application::new(setup),
            action: None,
            output: Vec::new(),
            is_asleep: false,
            is_plain,
        }
    }

    fn make(&mut self, next: Move, now: Time, input: &mut Vec<u8>) {
        match next {
            Move::Call(Call::Stream(number, call)) | Move::Stream(number, call) => {
                self.check_read(number, |application| {
                    match application.call(Call::Stream(number, call)) {
                        Answer::Bytes(bytes) => Some(bytes),
                        Answer::Other(_) => None,
                    }
                });
            }
            Move::Call(call) => drop(self.application.call(call)),
            Move::Piece(number, piece) => {
                self.check_read(number, |application| piece.read(application, number));
            }
            Move::Transport(io) => return self.work(io, now, input),
        }
        let machine = &mut self.application.machine;
        if self.is_asleep && !machine.needs_poll() {
            let missed = machine.poll_action(Time::ZERO);
            assert!(missed.is_none(), "{next:?} left the driver asleep");
        }
    }

    /// Bytes that `read` gives have to be those that the stream's counters say are next.
    fn check_read(&mut self, number: u8, read: impl FnOnce(&mut Application<M>) -> Option<Bytes>) {
        let application = &mut self.application;
        let key = (application.pick(number)).map(|index| application.streams[index].key);
        let stats = key.and_then(|key| application.machine.stream_stats(key));
        if let (Some(bytes), Some(stats), true) = (read(application), stats, self.is_plain) {
            let offset = stats.bytes_received - stats.queued_to_read;
            assert_eq!(bytes, text(offset as usize, bytes.len()));
        }
    }

    fn work(&mut self, io: Io, now: Time, input: &mut Vec<u8>) {
        let machine = &mut self.application.machine;
        self.is_asleep = false;
        match io {
            Io::Poll => match machine.poll_action(now) {
                Some(action) => {
                    let earlier = self.action.replace(action);
                    assert!(
                        !matches!(earlier, Some(Action::NeedWrite(_))),
                        "two actions are out"
                    );
                }
                None => self.is_asleep = self.action.is_none(),
            },
            Io::Complete(size) => self.complete(now, 1 + size.get()),
            Io::Receive(size) => {
                let piece: Vec<u8> = input.drain(..size.get().min(input.len())).collect();
                machine.receive(now, &piece);
            }
            Io::Tick => machine.tick(now),
            Io::TickEarlier => machine.tick(Time::ZERO),
            Io::Vectored(vectored) => machine.set_vectored(vectored),
            Io::Misplaced(Misplaced::FlushDone) => machine.flush_done(now),
            Io::Misplaced(Misplaced::ShutdownDone) => machine.shutdown_done(now),
            Io::Misplaced(Misplaced::WriteFailed) => machine.write_failed(Cause::new("broken")),
            Io::Misplaced(Misplaced::ReadFailed) => machine.read_failed(Cause::new("broken")),
            Io::Misplaced(Misplaced::Eof) => machine.receive_eof(),
            Io::Misplaced(Misplaced::Abort) => machine.abort("asked for"),
        }
    }

    fn complete(&mut self, now: Time, most: usize) {
        if let Some(action) = self.action.take() {
            carry_out(
                &mut self.application.machine,
                now,
                action,
                most,
                &mut self.output,
            );
        }
    }

    fn exchange(&mut self, now: Time, input: &mut Vec<u8>) {
        self.complete(now, usize::MAX);
        let machine = &mut self.application.machine;
        feed(machine, now, &std::mem::take(input), &[12, u8::MAX]);
        self.output.extend(drain(machine, now));
        self.is_asleep = true;
    }

    fn conclude(&mut self, now: Time, input: &mut Vec<u8>) {
        self.exchange(now, input);
        let machine = &mut self.application.machine;
        run_out(machine, now);
        let mut errors: Vec<_> = machine
            .outcome()
            .and_then(Result::err)
            .into_iter()
            .collect();
        for stream in self.application.streams.iter().filter(|_| self.is_plain) {
            if let Poll::Ready(Err(error)) = machine.ended(stream.key) {
                errors.push(error);
            }
        }
        for error in errors {
            assert_ne!(error.kind(), ErrorKind::Protocol, "{error}");
        }
    }
}

impl Piece {
    fn read(self, application: &mut Application<impl Subject>, number: u8) -> Option<Bytes> {
        let key = application.streams[application.pick(number)?].key;
        let machine = &mut application.machine;
        let result = match self {
            Self::Recv => machine.recv(key),
            Self::UpTo(size) => machine.recv_up_to(key, size.get()),
            Self::Lend => machine.lend(key),
            Self::Consume(size) => {
                machine.consume(key, size.get());
                return None;
            }
        };
        ready(result)
    }
}
