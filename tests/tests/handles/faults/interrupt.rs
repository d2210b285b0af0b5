//! Lets another thread act in the middle of a driver's poll, at a chosen point.

use std::cell::{Cell, RefCell};
use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::{Context, Poll};

use sansmux::testing::Sim;
use sansmux::{Clock, Time, Transport};
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::{Driver, faults};

/// An action that runs just after the driver's n-th call to its transport or clock.
#[derive(Default)]
pub struct Interrupt {
    calls_left: Cell<usize>,
    action: RefCell<Option<Box<dyn FnOnce() + Send>>>,
}

impl Interrupt {
    /// A client that can be interrupted, its driver, and a server, all at rest.
    pub async fn connect<W: HandleWire>(self: &Rc<Self>, sim: &Sim) -> (W, Driver, W) {
        let (near, far) = sim.link(faults(sim));
        let transport = Watched(near, Rc::clone(self));
        let clock = Watched(sim.clock(), Rc::clone(self));
        let (client, driver) = W::start(Role::Client, transport, clock);
        let (server, server_driver) = W::start(Role::Server, far, sim.clock());
        sim.spawn(server_driver);
        let driver = sim.spawn(driver);
        sim.settle().await;
        (client, driver, server)
    }

    pub fn after(&self, calls: usize, action: impl FnOnce() + Send + 'static) {
        self.calls_left.set(calls);
        self.action.replace(Some(Box::new(action)));
    }

    pub fn has_run(&self) -> bool {
        self.action.borrow().is_none()
    }

    fn count<T>(&self, result: T) -> T {
        match self.calls_left.get().checked_sub(1) {
            Some(left) => self.calls_left.set(left),
            None => {
                if let Some(action) = self.action.take() {
                    std::thread::spawn(action).join().unwrap();
                }
            }
        }
        result
    }
}

struct Watched<T>(T, Rc<Interrupt>);

impl<T: Transport> Transport for Watched<T> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.1.count(self.0.poll_read(cx, buffer))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.1.count(self.0.poll_write(cx, slices))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.1.count(self.0.poll_flush(cx))
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.1.count(self.0.poll_shutdown(cx))
    }

    fn is_vectored(&self) -> bool {
        self.0.is_vectored()
    }
}

impl<C: Clock> Clock for Watched<C> {
    fn now(&self) -> Time {
        self.1.count(self.0.now())
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        self.1.count(self.0.poll_until(cx, deadline))
    }
}
