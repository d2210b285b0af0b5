//! The stream side of a machine: any call, on streams that are live, half released or stale.

use std::fmt::Debug;
use std::task::Poll;
use std::time::Duration;

use arbitrary::Arbitrary;
use sansmux::bytes::{BufMut, Bytes};
use sansmux::negotiate::Plan;
use sansmux::{Budget, Error, ErrorCode, StreamKey, Urgency};

use crate::drive::ENDLESS;
use crate::subject::{ACCEPT, RESPONSE, Setup, Subject, TRAILERS};

/// Every stream is written with this, over and over, so that a reader knows what is due.
const TEXT: &[u8] = b"one\r\ntwo\nthree;;four;five\r\n\n;";

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Call {
    Start(u8),
    Stream(u8, StreamCall),
    Events,
    MaxOwnStreams(u8),
    MaxPeerStreams(u8),
    Ping,
    Close(u8),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum StreamCall {
    Head(u8),
    Write(Size),
    Send(Size),
    Flush,
    Finish,
    Read(Size),
    Exact(Size),
    Until(Size),
    Line(Size),
    ToEnd(Size),
    Peek(Size),
    Skip(Size),
    Negotiate(u8),
    Negotiation,
    Answer(bool),
    Reset(Option<u8>),
    ReleaseSend,
    ReleaseRecv,
    Urgency(u8),
    State,
}

/// A count of bytes that is mostly small, and sometimes larger than a window.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Size(pub u8);

impl Size {
    pub fn get(self) -> usize {
        match usize::from(self.0) {
            small @ ..240 => small,
            large => (large - 239).pow(3) * 70,
        }
    }
}

pub struct Held {
    pub key: StreamKey,
    written: usize,
}

/// A machine, and every stream that it has given out.
pub struct Application<M> {
    pub machine: M,
    pub streams: Vec<Held>,
    budget: Option<Budget>,
}

/// The bytes of a stream from `offset` on.
pub fn text(offset: usize, len: usize) -> Bytes {
    let start = offset % TEXT.len();
    Bytes::from(TEXT.repeat(len / TEXT.len() + 2)).slice(start..start + len)
}

impl<M: Subject> Application<M> {
    pub fn new(setup: Setup) -> Self {
        let budget = setup.budget::<M>();
        Self {
            machine: M::make(setup, budget.as_ref()).expect("the settings are in range"),
            streams: Vec::new(),
            budget,
        }
    }

    /// The place in `streams` that a call's number stands for.
    pub fn pick(&self, number: u8) -> Option<usize> {
        usize::from(number).checked_rem(self.streams.len())
    }

    pub fn call(&mut self, call: Call) -> Answer {
        let machine = &mut self.machine;
        match call {
            Call::Start(choice) => {
                let key = machine.start(choice);
                self.streams.extend(key.map(|key| Held { key, written: 0 }));
                return Answer::of(key);
            }
            Call::Stream(number, call) => {
                if let Some(index) = self.pick(number) {
                    return self.streams[index].call(&mut self.machine, call);
                }
            }
            Call::Events => {
                let ends = (0..ENDLESS).any(|_| machine.poll_event().is_none());
                assert!(ends, "the events never end");
            }
            Call::MaxOwnStreams(limit) => machine.set_max_own_streams((limit % 8).into()),
            Call::MaxPeerStreams(limit) => machine.set_max_peer_streams((limit % 8).into()),
            Call::Ping => {
                let ping = machine.ping();
                return Answer::of(machine.pong(ping));
            }
            Call::Close(seconds) => machine.close(Duration::from_secs(seconds.into())),
        }
        Answer::of(())
    }

    /// Takes all that has arrived, on every stream.
    pub fn serve(&mut self) -> Vec<Answer> {
        use StreamCall::{Head, Read, State};
        self.accept_all();
        let read = Read(Size(u8::MAX));
        let mut answers = Vec::new();
        for stream in &mut self.streams {
            let calls = [Head(RESPONSE), read, read, Head(TRAILERS), State];
            answers.extend(calls.map(|call| stream.call(&mut self.machine, call)));
        }
        answers
    }

    fn accept_all(&mut self) {
        for _ in 0..self.machine.stats().waiting_for_accept {
            self.call(Call::Start(ACCEPT));
        }
    }

    fn release_all(&mut self) {
        for stream in &self.streams {
            self.machine.release_send(stream.key);
            self.machine.release_recv(stream.key);
        }
    }

    /// For a machine that has its outcome.
    pub fn check_nothing_is_left(mut self) {
        // A server holds requests back while the application has as many as its limit.
        for _ in 0..=self.machine.stats().waiting_for_accept {
            self.accept_all();
            self.release_all();
        }
        let stats = self.machine.stats();
        let streams = [stats.own_streams, stats.peer_streams, stats.waiting_to_open];
        assert_eq!(
            (streams, stats.waiting_for_accept),
            ([0; 3], 0),
            "{stats:?}"
        );
        assert_eq!(
            [stats.queued_to_send, stats.queued_to_read],
            [0; 2],
            "{stats:?}"
        );
        assert_eq!(stats.window_growth, 0, "{stats:?}");
        for stream in &self.streams {
            assert_eq!(self.machine.stream_stats(stream.key), None);
        }
        self.check_drop();
    }

    /// In any state, a dropped machine gives its whole share of the budget back.
    pub fn check_drop(self) {
        drop(self.machine);
        if let Some(stats) = self.budget.as_ref().map(Budget::stats) {
            assert!(stats.peak <= stats.limit, "{stats:?}");
            assert_eq!([stats.used, stats.connections], [0; 2], "{stats:?}");
        }
    }
}

/// What a call gave.
#[derive(Debug)]
pub enum Answer {
    /// Bytes from the front of a stream.
    Bytes(Bytes),
    Other(Box<dyn Debug>),
}

impl Answer {
    fn of(result: impl Debug + 'static) -> Self {
        Self::Other(Box::new(result))
    }

    fn of_read(result: Poll<Result<impl Into<Option<Bytes>>, Error>>) -> Self {
        match result.map_ok(Into::into) {
            Poll::Ready(Ok(Some(bytes))) => Self::Bytes(bytes),
            other => Self::of(other),
        }
    }
}

impl PartialEq for Answer {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bytes(one), Self::Bytes(other)) => one == other,
            (Self::Other(one), Self::Other(other)) => format!("{one:?}") == format!("{other:?}"),
            _ => false,
        }
    }
}

impl Held {
    fn call(&mut self, machine: &mut impl Subject, call: StreamCall) -> Answer {
        use StreamCall as C;
        let key = self.key;
        match call {
            C::Head(choice) => Answer::Other(machine.head(key, choice)),
            C::Write(size) => {
                let result = machine.write(key, &text(self.written, size.get()));
                Answer::of(result.map_ok(|count| self.written += count))
            }
            C::Send(size) => {
                let mut data = text(self.written, size.get());
                let result = machine.send(key, &mut data);
                self.written += size.get() - data.len();
                Answer::of(result)
            }
            C::Flush => Answer::of(machine.flush(key)),
            C::Finish => Answer::of(machine.finish(key)),
            C::Read(size) => {
                let mut into = Vec::new().limit(size.get());
                let result = machine.read(key, &mut into);
                Answer::of_read(result.map_ok(|_| Bytes::from(into.into_inner())))
            }
            C::Exact(size) => Answer::of_read(machine.recv_exact(key, size.get())),
            C::Until(size) => Answer::of_read(machine.recv_until(key, b";;", size.get())),
            C::Line(size) => Answer::of_read(machine.recv_line(key, size.get())),
            C::ToEnd(size) => Answer::of_read(machine.recv_to_end(key, size.get())),
            C::Peek(size) => Answer::of_read(machine.peek(key, size.get())),
            C::Skip(size) => Answer::of(machine.skip_through(key, b"\n\n", &mut size.get())),
            C::Negotiate(choice) => Answer::of(machine.negotiate(key, &plan(choice))),
            C::Negotiation => Answer::of(machine.negotiation_step(key)),
            C::State => Answer::of((machine.admitted(key), machine.ended(key))),
            C::Answer(take) => Self::then_state(machine, key, |m| m.answer(key, take)),
            C::Reset(code) => {
                let code = code.map(|code| ErrorCode::new(code.into()));
                Self::then_state(machine, key, |m| m.reset(key, code))
            }
            C::ReleaseSend => Self::then_state(machine, key, |m| m.release_send(key)),
            C::ReleaseRecv => Self::then_state(machine, key, |m| m.release_recv(key)),
            C::Urgency(level) => {
                Answer::of(Urgency::new(level % 9).map(|urgency| machine.set_urgency(key, urgency)))
            }
        }
    }

    fn then_state<M: Subject>(
        machine: &mut M,
        key: StreamKey,
        call: impl FnOnce(&mut M),
    ) -> Answer {
        call(machine);
        Answer::of(machine.ended(key))
    }
}

fn plan(choice: u8) -> Plan {
    let plan = match choice % 6 {
        0 => Plan::dial(["/a", "/b"]),
        1 => Plan::dial(["/b"]).map(Plan::lazy),
        2 => Plan::listen(["/b"]),
        3 => Plan::listen(["/c"]).map(Plan::ask_about_others),
        4 => Plan::tentacle_dial("a", ["1"]).map(Plan::lazy),
        _ => Plan::tentacle_listen([("a", ["1", "2"])]),
    };
    plan.expect("the names are valid")
}
