//! Two real ends, at every split of the bytes and every placement of a pending flush.

use std::cell::{Cell, RefCell};
use std::io::{self, IoSlice};
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::future::join;
use sansmux::negotiate::Plan;
use sansmux::testing::{End, Faults, Pipe, Sim};
use sansmux::{Connection, Negotiated, Stream, Transport};
use sansmux_tests::handle_wire::{HandleWire, Http, Role};
use sansmux_tests::harness::accept;
use sansmux_tests::negotiation::{PAYLOAD, describe, dial, listen, tentacle_dial, tentacle_listen};

use super::ends::*;

#[derive(Clone)]
struct Side {
    plan: Plan,
    agrees_on: &'static str,
    speaks_first: bool,
}

/// A dialer and a listener. One that reads first would wait for ever behind a forgotten flush.
fn conversations() -> Vec<(Side, Side)> {
    let tentacle = tentacle_listen("/p2p/1", &["10", "9"]);
    let plans = [
        (dial(&["/other", "/b"]), listen(), "/b", true),
        (dial(&["/other", "/b"]).lazy(), listen(), "/b", true),
        (dial(&["/b"]).lazy(), listen(), "/b", false),
        (
            tentacle_dial(&["8", "9", "10"]),
            tentacle.clone(),
            "/p2p/1 9",
            true,
        ),
        (tentacle_dial(&["10"]).lazy(), tentacle, "/p2p/1 10", true),
    ];
    let sides = |(dialer, listener, agrees_on, dialer_first): (_, _, _, bool)| {
        let side = |plan, speaks_first| Side {
            plan,
            agrees_on,
            speaks_first,
        };
        (side(dialer, dialer_first), side(listener, !dialer_first))
    };
    plans.map(sides).into()
}

/// Holds up both ends of a link at chosen points, each until nothing else can run.
#[derive(Default)]
struct Stage {
    /// After how many bytes each direction pauses.
    cut: usize,
    /// A bit for each flush, in order, that is pending at first.
    pending: u64,
    flushes: Cell<u32>,
    longest: Cell<usize>,
    held: RefCell<Vec<Box<dyn FnOnce()>>>,
}

struct Staged {
    end: End,
    incoming: Pipe,
    stage: Rc<Stage>,
    read: usize,
    is_flushing: bool,
}

impl Stage {
    fn hold(&self, pipe: Pipe, switch: fn(&Pipe, bool)) {
        switch(&pipe, true);
        self.held
            .borrow_mut()
            .push(Box::new(move || switch(&pipe, false)));
    }
}

impl Transport for Staged {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let before_cut = self.stage.cut.checked_sub(self.read).filter(|len| *len > 0);
        let room = buffer.len().min(before_cut.unwrap_or(usize::MAX));
        let len = ready!(self.end.poll_read(cx, &mut buffer[..room]))?;
        self.read += len;
        self.stage
            .longest
            .set(self.stage.longest.get().max(self.read));
        if Some(len) == before_cut {
            self.stage.hold(self.incoming.clone(), Pipe::stall);
        }
        Poll::Ready(Ok(len))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.end.poll_write(cx, slices)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if !self.is_flushing {
            let index = self.stage.flushes.replace(self.stage.flushes.get() + 1);
            if self.stage.pending >> index & 1 == 1 {
                self.stage.hold(self.end.outgoing(), Pipe::hold_flushes);
            }
        }
        let flush = self.end.poll_flush(cx);
        self.is_flushing = flush.is_pending();
        flush
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.end.poll_shutdown(cx)
    }
}

/// Runs a conversation to its end, and says how many bytes and flushes it took.
fn perform<F: Future<Output = ()> + 'static>(
    (cut, pending): (usize, u64),
    play: impl Fn(Sim, Staged, Role) -> F,
) -> (usize, u32) {
    let sim = Sim::new(cut as u64 ^ pending);
    sim.set_time_limit(Duration::ZERO);
    sim.set_step_limit(10_000);
    let stage = Rc::new(Stage {
        cut,
        pending,
        ..Stage::default()
    });
    let (near, far) = sim.link(Faults::default());
    let ends = [
        (far.outgoing(), Role::Client),
        (near.outgoing(), Role::Server),
    ];
    let start = |end, (incoming, role)| {
        let stage = Rc::clone(&stage);
        let staged = Staged {
            end,
            incoming,
            stage,
            read: 0,
            is_flushing: false,
        };
        sim.spawn(play(sim.clone(), staged, role))
    };
    let [client, server] = ends;
    let both = join(start(near, client), start(far, server));
    let (handle, holds) = (sim.clone(), Rc::clone(&stage));
    let director = async move {
        let mut both = pin!(both);
        while handle.until_idle(&mut both).await.is_none() {
            let release = holds.held.borrow_mut().pop();
            release.unwrap_or_else(|| panic!("both ends wait: cut {cut}, flushes {pending:b}"))();
        }
    };
    sim.run(director).unwrap();
    (stage.longest.get(), stage.flushes.get())
}

/// Every set of pending flushes, and every cut with none, each one and all of them pending.
fn at_every_point<F: Future<Output = ()> + 'static>(play: impl Fn(Sim, Staged, Role, Side) -> F) {
    for (dialer, listener) in conversations() {
        let play = |sim, end, role| match role {
            Role::Client => play(sim, end, role, dialer.clone()),
            Role::Server => play(sim, end, role, listener.clone()),
        };
        let (bytes, flushes) = perform((0, 0), play);
        assert!(bytes > PAYLOAD.len() && flushes >= 3);
        let sets = (0..1 << flushes).map(|pending| (0, pending));
        let placements = (0..flushes).map(|index| 1 << index).chain([0, u64::MAX]);
        let cuts = placements.flat_map(|pending| (1..bytes).map(move |cut| (cut, pending)));
        for point in sets.chain(cuts) {
            perform(point, play);
        }
    }
}

#[test]
fn negotiation_completes_on_a_transport() {
    at_every_point(|sim, end, _, side| async move {
        let mut end = Negotiated::new(end, sim.clock(), &side.plan).await.unwrap();
        assert_eq!(describe(end.agreement()), side.agrees_on);
        if !side.speaks_first {
            assert_eq!(read_to_end(&mut end).await.unwrap(), PAYLOAD);
        }
        say(&mut end, PAYLOAD).await.unwrap();
        shut_down(&mut end).await;
        if side.speaks_first {
            assert_eq!(read_to_end(&mut end).await.unwrap(), PAYLOAD);
        }
    });
}

#[test]
fn negotiation_completes_on_a_yamux_stream() {
    at_every_point(converse_on_a_stream::<Connection>);
}

#[test]
fn negotiation_completes_on_an_http2_stream() {
    at_every_point(converse_on_a_stream::<Http>);
}

async fn converse_on_a_stream<W: HandleWire>(sim: Sim, end: Staged, role: Role, side: Side) {
    let (connection, driver) = W::start(role, end, sim.clock());
    sim.spawn(driver);
    let halves = match role {
        Role::Client => connection.open().await.unwrap(),
        Role::Server => accept(&connection).await,
    };
    let mut stream: Stream = unsplit(halves).await;
    assert_eq!(
        describe(&stream.negotiate(&side.plan).await.unwrap()),
        side.agrees_on
    );
    if !side.speaks_first {
        assert_eq!(stream.recv_to_end(100).await.unwrap(), PAYLOAD);
    }
    stream.send(PAYLOAD.into()).await.unwrap();
    stream.finish().unwrap();
    if side.speaks_first {
        assert_eq!(stream.recv_to_end(100).await.unwrap(), PAYLOAD);
    }
}
