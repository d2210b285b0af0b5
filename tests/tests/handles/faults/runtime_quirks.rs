//! What runtimes and kernels do to a driver, played by a transport or a clock.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use sansmux::negotiate::Plan;
use sansmux::testing::{End, Faults, Sim, SimClock};
use sansmux::{Clock, ErrorKind, Negotiated, Origin, Time, Transport};
use sansmux_tests::defaults::{KEEP_ALIVE_INTERVAL, KEEP_ALIVE_TIMEOUT};
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::*;
use sansmux_tests::{on_every_wire, scenarios};

on_every_wire!(
    a_pong_that_the_runtime_finds_after_the_timer_counts,
    room_that_a_retry_finds_is_no_sign_of_a_dead_peer,
    room_that_retries_keep_finding_is_a_sign_of_a_silent_peer,
    room_that_a_busy_application_finds_at_once_is_a_fresh_sign,
    a_write_from_another_thread_wakes_a_driver_that_has_yielded,
);
scenarios!(negotiation: an_answer_that_the_runtime_finds_after_the_timer_counts =
    super::an_answer_that_the_runtime_finds_after_the_timer_counts);

const DEAD_AT: Duration = KEEP_ALIVE_INTERVAL.saturating_add(KEEP_ALIVE_TIMEOUT);

/// A clock that calls `on_yield`, and lets the task run again only if that says so.
struct Yielding<F>(SimClock, F);

impl<F: FnMut() -> bool> Clock for Yielding<F> {
    fn now(&self) -> Time {
        self.0.now()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        self.0.poll_until(cx, deadline)
    }

    fn yield_now(&mut self, cx: &mut Context<'_>) {
        if self.1() {
            cx.waker().wake_by_ref();
        }
    }
}

async fn a_pong_that_the_runtime_finds_after_the_timer_counts<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    for pause in [Duration::ZERO, 40 * SECOND] {
        let (near, far) = sim.link(faults(&sim).pending(false));
        let (to_client, deadline) = (far.outgoing(), sim.elapsed() + DEAD_AT);
        let (handle, pipe) = (sim.clone(), to_client.clone());
        // On time, the runtime looks for I/O when the driver yields.
        let clock = Yielding(sim.clock(), move || {
            if handle.elapsed() == deadline {
                pipe.stall(false);
            }
            true
        });
        let (client, driver) = W::start(Role::Client, near, clock);
        sim.spawn(driver);
        let (_server, driver) = W::start(Role::Server, far, sim.clock());
        sim.spawn(driver);
        sim.settle().await;
        to_client.stall(true);
        sim.sleep(DEAD_AT - SECOND).await;

        // After a pause, that may be up to another thread.
        sim.suspend(SECOND + pause);
        sim.sleep(SECOND / 200).await;
        to_client.stall(false);
        client.ping().await.unwrap();
    }
}

async fn an_answer_that_the_runtime_finds_after_the_timer_counts(sim: Sim) {
    sim.set_time_limit(HOUR);
    let (near, far) = sim.link(faults(&sim));
    let to_dialer = far.outgoing();
    to_dialer.stall(true);
    let [dialer, _listener] =
        [(near, Plan::dial(["/a"])), (far, Plan::listen(["/a"]))].map(|(end, plan)| {
            let clock = sim.clock();
            sim.spawn(async move { Negotiated::new(end, clock, &plan.unwrap()).await })
        });
    sim.settle().await;
    sim.suspend(HOUR / 2);
    sim.sleep(SECOND / 200).await;
    to_dialer.stall(false);
    dialer.await.unwrap();
}

/// A socket that takes `room` more bytes if it is asked, and never says so.
struct Unannounced {
    end: End,
    /// `None` while it takes all.
    room: Rc<Cell<Option<usize>>>,
}

impl Transport for Unannounced {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.end.poll_read(cx, buffer)
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match self.room.get() {
            None => self.end.poll_write(cx, slices),
            Some(0) => Poll::Pending,
            Some(room) => {
                let count = slices[0].len().min(room).min(100);
                self.room.set(Some(room - count));
                Poll::Ready(Ok(count))
            }
        }
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.end.poll_flush(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.end.poll_shutdown(cx)
    }
}

/// A client whose write is blocked and whose peer is silent, and the room in its socket.
async fn blocked<W: HandleWire>(sim: &Sim) -> (HandlePair<W>, Halves, Rc<Cell<Option<usize>>>) {
    let room = Rc::new(Cell::new(None));
    let pair = HandlePair::start(sim, faults(sim), |role, end| {
        let room = match role {
            Role::Client => room.clone(),
            Role::Server => Rc::default(),
        };
        W::start(role, Unannounced { end, room }, sim.clock())
    })
    .await;
    let (mut near, _far) = pair.stream().await;
    sim.settle().await;
    pair.to_client.black_hole();
    room.set(Some(0));
    send(&mut near.tx, 1, 100_000).await.unwrap();
    sim.sleep(SECOND).await;
    (pair, near, room)
}

async fn room_that_a_retry_finds_is_no_sign_of_a_dead_peer<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    // The retry comes with the keep-alive's timer, or with a call.
    for calls in [false, true] {
        let start = sim.elapsed();
        let (pair, _near, room) = blocked::<W>(&sim).await;
        room.set(Some(300));
        sim.sleep(15 * SECOND).await;
        let _stream = calls.then(|| pair.client.try_open().unwrap());
        assert_fails(pair.client_driver.await, ErrorKind::TimedOut, Origin::Peer);
        assert_eq!((sim.elapsed() - start, room.get()), (DEAD_AT, Some(0)));
    }
}

async fn room_that_retries_keep_finding_is_a_sign_of_a_silent_peer<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let (pair, _near, room) = blocked::<W>(&sim).await;
    for _ in 0..60 {
        room.set(Some(300));
        sim.sleep(10 * SECOND).await;
    }
    assert!(!pair.client_driver.is_finished());
}

async fn room_that_a_busy_application_finds_at_once_is_a_fresh_sign<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let (pair, mut near, room) = blocked::<W>(&sim).await;
    for step in 1..4000 {
        if step % 1000 == 0 {
            room.set(Some(300));
        }
        near.tx.send("x".into()).await.unwrap();
        sim.sleep(SECOND / 25).await;
    }
    assert!(!pair.client_driver.is_finished());
}

async fn a_write_from_another_thread_wakes_a_driver_that_has_yielded<W: HandleWire>(sim: Sim) {
    let is_blocked = Rc::new(Cell::new(false));
    let pair = HandlePair::start(&sim, Faults::default().capacity(1 << 20), |role, end| {
        let is_blocked = is_blocked.clone();
        let comes_back = move || matches!(role, Role::Client) || !is_blocked.get();
        W::start(role, end, Yielding(sim.clock(), comes_back))
    })
    .await;
    let (mut nears, mut fars): (Vec<_>, Vec<_>) = pair.streams(3).await.into_iter().unzip();
    let mut writer = fars.pop().unwrap().tx;
    for mut far in fars {
        sim.spawn(async move { (far.rx.recv().await, far) });
    }
    sim.settle().await;

    // There is more input than one turn reads, so the driver yields. A task that it woke blocks its worker.
    pair.to_server.stall(true);
    for near in &mut nears[..2] {
        send(&mut near.tx, 1, 200_000).await.unwrap();
    }
    sim.settle().await;
    is_blocked.set(true);
    pair.to_server.stall(false);
    sim.settle().await;
    let before = pair.to_client.written();
    let mut write = || writer.send("y".into()).now_or_never().unwrap().unwrap();
    write();
    sim.settle().await;
    assert_eq!(
        pair.to_client.written(),
        before,
        "the driver has not yielded"
    );
    std::thread::scope(|scope| drop(scope.spawn(write)));
    assert_eq!(
        nears[2]
            .rx
            .body()
            .await
            .unwrap()
            .recv_exact(2)
            .await
            .unwrap(),
        "yy"
    );
}
