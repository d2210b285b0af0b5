//! What all tasks of a run share, and the checks for whenever they all rest.

use std::cell::{Cell, RefCell};
use std::fmt::{self, Debug};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::task::{Poll, Waker};

use futures::future::{Either, select};
use sansmux::testing::Sim;

use crate::api::Connection;
use crate::model::Model;
use crate::setup::{Dice, Setup};
use crate::watcher::Watcher;

pub struct World {
    pub sim: Sim,
    pub setup: Setup,
    pub watcher: RefCell<Watcher>,
    pub model: Model,
    is_traced: bool,
    /// How many tasks have work left that must come to an end.
    working: Cell<usize>,
    /// Those that wait for the library, by the number of their wait.
    sleepers: RefCell<Vec<(u64, Waker)>>,
    waits: Cell<u64>,
    is_prodding: Cell<bool>,
    supervisor: Cell<Option<Waker>>,
    connections: RefCell<Vec<Weak<dyn Connection>>>,
}

/// A place among the sleepers, which a cancelled wait gives up too.
struct Bed<'a>(&'a World, u64);

impl Drop for Bed<'_> {
    fn drop(&mut self) {
        self.0
            .sleepers
            .borrow_mut()
            .retain(|sleeper| sleeper.0 != self.1);
    }
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Rc<Self> {
        let sim = Sim::new(seed);
        let setup = Setup::new(&sim);
        if let Some(budget) = &setup.memory {
            crate::budget::crowd(&sim, budget);
        }
        Rc::new(Self {
            watcher: RefCell::new(Watcher::new(&setup)),
            model: Model::new(&setup),
            sim,
            setup,
            is_traced,
            working: Cell::new(0),
            sleepers: RefCell::default(),
            waits: Cell::new(0),
            is_prodding: Cell::new(false),
            supervisor: Cell::new(None),
            connections: RefCell::default(),
        })
    }

    pub fn note(&self, side: usize, what: fmt::Arguments<'_>) {
        if self.is_traced {
            let (now, end) = (self.sim.elapsed(), ["client", "server"][side]);
            eprintln!("{now:>12?} {end} {:.240}", what.to_string());
        }
    }

    /// The run goes on until `work` is done.
    #[track_caller]
    pub fn spawn(self: &Rc<Self>, work: impl Future<Output = ()> + 'static) {
        let world = self.clone();
        self.working.set(self.working.get() + 1);
        self.sim.spawn(async move {
            work.await;
            world.done();
        });
    }

    /// The run goes on until this pause is over.
    pub async fn pause_at_work(&self) {
        self.working.set(self.working.get() + 1);
        self.pause().await;
        self.done();
    }

    /// Lets other tasks run, or time pass, or neither.
    pub async fn pause(&self) {
        match self.sim.random(8) {
            0 => self.sim.sleep(self.sim.millis(20)).await,
            1..4 => {
                for _ in 0..self.sim.size(16) {
                    self.sim.yield_now().await;
                }
            }
            _ => {}
        }
    }

    /// Awaits a call of the library, which has to wake its task by itself.
    pub async fn wait<T: Debug>(
        &self,
        side: usize,
        what: impl Debug,
        call: impl Future<Output = T>,
    ) -> T {
        let bed = Bed(self, self.waits.replace(self.waits.get() + 1));
        let (mut call, mut has_slept) = (pin!(call), false);
        let output = poll_fn(|cx| {
            let result = call.as_mut().poll(cx);
            if result.is_pending() && !std::mem::replace(&mut has_slept, true) {
                self.note(side, format_args!("{what:?} waits"));
                self.sleepers.borrow_mut().push((bed.1, cx.waker().clone()));
            }
            result
        });
        let output = output.await;
        self.note(side, format_args!("{what:?} gives {output:?}"));
        self.progress(&what);
        output
    }

    /// Now and then gives up on `call`.
    pub async fn or_cancel<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        if !self.sim.one_in(8) {
            return Some(call.await);
        }
        match select(pin!(call), pin!(self.pause())).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    pub fn progress(&self, what: impl Debug) {
        assert!(
            !self.is_prodding(),
            "{what:?} could go on, and was left asleep"
        );
        self.stir();
    }

    pub fn watch_backlog(&self, connection: &Rc<dyn Connection>) {
        self.connections
            .borrow_mut()
            .push(Rc::downgrade(connection));
    }

    /// A driver with over a batch queued behind a blocked transport wakes its writers up to 20 ms late.
    fn may_pace_writers(&self) -> bool {
        let has_backlog = |connection: &Weak<dyn Connection>| {
            (connection.upgrade()).is_some_and(|it| it.stats().queued_to_send > 256 << 10)
        };
        self.setup.through_driver
            && self.watcher.borrow().senders.iter().any(|it| it.is_waiting)
            && self.connections.borrow().iter().any(has_backlog)
    }

    pub fn is_prodding(&self) -> bool {
        self.is_prodding.get()
    }

    /// Checks every rest, until all work is done and `is_over`.
    pub async fn supervise(&self, is_over: impl Fn() -> bool) {
        loop {
            self.sim.settle().await;
            self.check_rest().await;
            if self.working.get() == 0 && is_over() {
                return;
            }
            let mut has_slept = false;
            let stirred = poll_fn(|cx| {
                if std::mem::replace(&mut has_slept, true) {
                    return Poll::Ready(());
                }
                self.supervisor.set(Some(cx.waker().clone()));
                Poll::Pending
            });
            stirred.await;
        }
    }

    async fn check_rest(&self) {
        if !self.model.is_rough() {
            let watcher = self.watcher.borrow();
            for sender in watcher.senders.iter().filter(|sender| !sender.is_waiting) {
                assert_eq!(sender.unflushed(), 0, "bytes stay unflushed at rest");
            }
            // A driver whose budget has no room rests with bytes that it has read and not decoded.
            let may_defer = self.setup.memory.is_some() && self.setup.through_driver;
            if watcher.is_quiet() && !self.model.is_closing.get() && !may_defer {
                self.model.check_credit(&watcher);
            }
        }
        // A budget tells nobody that it has room again, so a connection that is prodded can find some.
        // On a link that has been silent for 10 s, any read may send a slow reader's periodic window update.
        let may_report = self.model.is_rough() && self.sim.elapsed().as_secs() >= 10;
        let may_move = self.setup.memory.is_some() || may_report || self.may_pace_writers();
        if self.setup.prods && !may_move {
            self.is_prodding.set(true);
            (self.sleepers.borrow().iter()).for_each(|sleeper| sleeper.1.wake_by_ref());
            self.sim.settle().await;
            self.is_prodding.set(false);
        }
    }

    fn done(&self) {
        self.working.set(self.working.get() - 1);
        self.stir();
    }

    fn stir(&self) {
        if let Some(supervisor) = self.supervisor.take() {
            supervisor.wake();
        }
    }
}
