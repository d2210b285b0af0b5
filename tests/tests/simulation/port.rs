//! The machine level: the least that a port to an executor has to do. Each call sleeps until the one
//! event that is documented for it.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use sansmux::http2::{ClientSession, Headers, ServerSession};
use sansmux::negotiate::{Agreement, Plan, Step};
use sansmux::testing::Sim;
use sansmux::{
    ConnectionStats, Error, Event, StreamKey, StreamStats, Streams, Transport, Urgency, yamux,
};

use crate::api::{Call, Change, Connection, LABEL, Polled, Started, Stream};
use crate::pump::Pump;
use crate::reads::Read;
use crate::setup::{CLIENT, Dice, Wire};
use crate::tap::Tap;

enum Session {
    Yamux(Box<yamux::Session>),
    Client(Box<ClientSession>),
    Server(Box<ServerSession>),
}

struct Port {
    sim: Sim,
    session: RefCell<Session>,
    waiters: RefCell<Vec<(Event, Waker)>>,
    pump: Cell<Option<Waker>>,
    /// Events are read by a task of their own, so that much can happen between two looks.
    dispatcher: Cell<Option<Waker>>,
}

struct Keyed {
    port: Rc<Port>,
    key: StreamKey,
    has_sent_head: bool,
    has_head: bool,
    is_negotiating: bool,
}

pub fn start(tap: Tap) -> Result<Started, Error> {
    let (world, side) = (tap.world.clone(), tap.side);
    let (sim, setup) = (&world.sim, &world.setup);
    let mut session = match (setup.wire, side) {
        (Wire::Yamux, CLIENT) => {
            Session::Yamux(yamux::Session::client(setup.yamux(sim, side)?).into())
        }
        (Wire::Yamux, _) => Session::Yamux(yamux::Session::server(setup.yamux(sim, side)?).into()),
        (Wire::Http2, CLIENT) => {
            Session::Client(ClientSession::new(setup.http2(sim, side)?).into())
        }
        (Wire::Http2, _) => Session::Server(ServerSession::new(setup.http2(sim, side)?).into()),
    };
    session.streams().set_vectored(tap.is_vectored());
    let port = Rc::new(Port {
        sim: sim.clone(),
        session: RefCell::new(session),
        waiters: RefCell::default(),
        pump: Cell::new(None),
        dispatcher: Cell::new(None),
    });
    let (dispatched, pumped, mut pump) = (port.clone(), port.clone(), Pump::new(&world, tap));
    sim.spawn(poll_fn(move |cx| dispatched.dispatch(cx)));
    let driver = poll_fn(move |cx| {
        let outcome = pumped.call(|session| pump.poll(cx, session.streams()));
        pumped.pump.set(Some(cx.waker().clone()));
        outcome
    });
    Ok((Rc::new(port), Box::pin(driver)))
}

impl Session {
    fn streams(&mut self) -> &mut dyn Streams {
        match self {
            Self::Yamux(session) => &mut **session,
            Self::Client(session) => &mut **session,
            Self::Server(session) => &mut **session,
        }
    }
}

impl Port {
    fn call<T>(&self, call: impl FnOnce(&mut Session) -> T) -> T {
        let mut session = self.session.borrow_mut();
        let result = call(&mut session);
        let pump = session
            .streams()
            .needs_poll()
            .then(|| self.pump.take())
            .flatten();
        pump.into_iter()
            .chain(self.dispatcher.take())
            .for_each(Waker::wake);
        result
    }

    fn poll<T>(
        &self,
        cx: &Context<'_>,
        event: Event,
        call: impl FnOnce(&mut Session) -> Poll<T>,
    ) -> Poll<T> {
        let result = self.call(call);
        let mut waiters = self.waiters.borrow_mut();
        // A task waits for one stream call at a time, and an earlier one must not wake it for this one.
        waiters.retain(|(_, waker)| !waker.will_wake(cx.waker()));
        if result.is_pending() {
            waiters.push((event, cx.waker().clone()));
        }
        result
    }

    fn dispatch(&self, cx: &Context<'_>) -> Poll<()> {
        while let Some(event) = self.session.borrow_mut().streams().poll_event() {
            let mut waiters = self.waiters.borrow_mut();
            (waiters.extract_if(.., |waiter| waiter.0 == event))
                .for_each(|(_, waker)| waker.wake());
        }
        self.dispatcher.set(Some(cx.waker().clone()));
        Poll::Pending
    }

    fn keyed(self: &Rc<Self>, key: StreamKey) -> Keyed {
        Keyed {
            port: self.clone(),
            key,
            has_sent_head: false,
            has_head: false,
            is_negotiating: false,
        }
    }
}

impl Connection for Rc<Port> {
    fn open(&self, label: usize, at_once: bool) -> Call<'_, Box<dyn Stream>> {
        Box::pin(async move {
            let head =
                || Headers::request("POST", "http", "host", "/").with(LABEL, label.to_string());
            let stream = self.keyed(self.call(|session| match session {
                Session::Yamux(session) if at_once => session.try_open(),
                Session::Yamux(session) => session.open(),
                Session::Client(session) if at_once => session.try_open(head()),
                Session::Client(session) => session.open(head()),
                Session::Server(_) => unreachable!("an HTTP/2 server opens no stream"),
            })?);
            // A stream takes writes before it is admitted, too.
            if self.sim.one_in(2) {
                poll_fn(|cx| {
                    stream.poll(cx, Event::Admitted, |streams, key| streams.admitted(key))
                })
                .await?;
            }
            Ok(Box::new(stream) as _)
        })
    }

    fn accept(&self) -> Call<'_, Option<Box<dyn Stream>>> {
        Box::pin(poll_fn(|cx| {
            let key = self.poll(cx, Event::Incoming, |session| match session {
                Session::Yamux(session) => session.accept(),
                Session::Server(session) => session.accept().map_ok(|request| Some(request?.0)),
                Session::Client(_) => unreachable!("an HTTP/2 client accepts no stream"),
            });
            key.map_ok(|key| Some(Box::new(self.keyed(key?)) as _))
        }))
    }

    fn ping(&self) -> Call<'_, Duration> {
        let ping = self.call(|session| session.streams().ping());
        Box::pin(poll_fn(move |cx| {
            self.poll(cx, Event::Pong, |session| session.streams().pong(ping))
        }))
    }

    fn change(&self, change: Change) {
        let changed = self.call(|session| {
            match (change, session) {
                (Change::Setting(setting), Session::Client(session)) => {
                    session.change_setting(setting)?
                }
                (Change::Setting(setting), Session::Server(session)) => {
                    session.change_setting(setting)?
                }
                (Change::Setting(_), Session::Yamux(_)) => {}
                (Change::OwnLimit(limit), session) => session.streams().set_max_own_streams(limit),
                (Change::PeerLimit(limit), session) => {
                    session.streams().set_max_peer_streams(limit)
                }
                (Change::Abort, session) => session.streams().abort("the program says so"),
            }
            Ok::<_, Error>(())
        });
        changed.expect("the setting is valid");
    }

    fn start_close(&self, timeout: Duration) {
        self.call(|session| session.streams().close(timeout));
    }

    fn stats(&self) -> ConnectionStats {
        self.session.borrow_mut().streams().stats()
    }
}

impl Keyed {
    fn call<T>(&self, call: impl FnOnce(&mut dyn Streams, StreamKey) -> T) -> T {
        self.port.call(|session| call(session.streams(), self.key))
    }

    fn poll<T>(
        &self,
        cx: &Context<'_>,
        event: fn(StreamKey) -> Event,
        call: impl FnOnce(&mut dyn Streams, StreamKey) -> Poll<T>,
    ) -> Poll<T> {
        (self.port).poll(cx, event(self.key), |session| {
            call(session.streams(), self.key)
        })
    }
}

impl Stream for Keyed {
    fn send_head(&mut self, label: usize) -> Result<(), Error> {
        let is_due = !std::mem::replace(&mut self.has_sent_head, true);
        self.port.call(|session| match session {
            Session::Server(session) if is_due => session.respond(
                self.key,
                Headers::response(200).with(LABEL, label.to_string()),
            ),
            _ => Ok(()),
        })
    }

    fn poll_head(&mut self, cx: &mut Context<'_>) -> Polled<()> {
        let head = self
            .port
            .poll(cx, Event::Readable(self.key), |session| match session {
                Session::Client(session) if !self.has_head => {
                    session.response(self.key).map_ok(drop)
                }
                _ => Poll::Ready(Ok(())),
            });
        self.has_head = head.is_ready();
        head
    }

    fn poll_negotiate(&mut self, cx: &mut Context<'_>, plan: &Plan) -> Polled<Agreement> {
        if !std::mem::replace(&mut self.is_negotiating, true) {
            self.call(|streams, key| streams.negotiate(key, plan))?;
        }
        match ready!(self.poll(cx, Event::Negotiated, |streams, key| {
            streams.negotiation_step(key)
        }))? {
            Step::Agreed(agreement) | Step::Assumed(agreement) => Poll::Ready(Ok(agreement)),
            step => panic!("no plan asks for {step:?}"),
        }
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, data: &[u8]) -> Polled<usize> {
        self.poll(cx, Event::Writable, |streams, key| streams.write(key, data))
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, data: &mut Bytes) -> Polled<()> {
        self.poll(cx, Event::Writable, |streams, key| streams.send(key, data))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Polled<()> {
        self.poll(cx, Event::Flushed, |streams, key| streams.flush(key))
    }

    fn finish(&mut self, with_trailers: bool) -> Result<(), Error> {
        let trailers = || Headers::new().with(LABEL, "last");
        self.port.call(|session| match session {
            Session::Client(session) if with_trailers => {
                session.finish_with_trailers(self.key, trailers())
            }
            Session::Server(session) if with_trailers => {
                session.finish_with_trailers(self.key, trailers())
            }
            session => session.streams().finish(self.key),
        })
    }

    fn poll_ended(&mut self, cx: &mut Context<'_>) -> Polled<()> {
        self.poll(cx, Event::Ended, |streams, key| streams.ended(key))
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, read: Read) -> Polled<Option<Bytes>> {
        self.poll(cx, Event::Readable, |streams, key| match read {
            Read::Piece => streams.recv(key),
            Read::UpTo(limit) => streams.recv_up_to(key, limit),
            Read::Copy(most) => {
                let mut into = Vec::new().limit(most);
                let count = streams.read(key, &mut into);
                count.map_ok(|count| (count > 0).then(|| into.into_inner().into()))
            }
            Read::Lend(most) => streams.lend(key).map_ok(|piece| {
                let mut piece = piece?;
                piece.truncate(most);
                streams.consume(key, piece.len());
                Some(piece)
            }),
            Read::Exact(count) => streams.recv_exact(key, count).map_ok(Some),
            Read::Peek(count) => streams.peek(key, count).map_ok(Some),
            Read::ToEnd(limit) => streams.recv_to_end(key, limit).map_ok(Some),
            Read::Until(delimiter, limit) => streams.recv_until(key, delimiter, limit),
            Read::Line(limit) => streams.recv_line(key, limit),
            Read::Skip(delimiter) => {
                let found = streams.skip_through(key, delimiter, &mut { usize::MAX });
                found.map_ok(|found| found.then(Bytes::new))
            }
        })
    }

    fn reset(&mut self) {
        self.call(|streams, key| streams.reset(key, None));
    }

    fn set_urgency(&mut self, urgency: Urgency) {
        self.call(|streams, key| streams.set_urgency(key, urgency));
    }

    fn drop_send(&mut self) {
        self.call(|streams, key| streams.release_send(key));
    }

    fn drop_recv(&mut self) {
        self.call(|streams, key| streams.release_recv(key));
    }

    fn stats(&self) -> Option<StreamStats> {
        self.port
            .session
            .borrow_mut()
            .streams()
            .stream_stats(self.key)
    }
}

impl Drop for Keyed {
    fn drop(&mut self) {
        self.drop_send();
        self.drop_recv();
    }
}
