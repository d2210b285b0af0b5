//! A machine on compio, where the kernel owns each buffer until its operation completes.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::{Poll, Waker};
use std::time::Instant;

use compio::buf::{BufResult, IoVectoredBuf};
use compio::io::{AsyncRead, AsyncWrite};
use compio::net::TcpStream;
use compio::time::sleep;
use futures::future::{Fuse, OptionFuture};
use futures::{FutureExt, select_biased};
use sansmux::bytes::{Buf, BytesMut};
use sansmux::{Action, Batch, Error, Machine, Time};

const BLOCK: usize = 64 * 1024;

/// A batch is owned and its bytes stay in place, so the kernel can write straight from it.
struct Lent(Batch);

impl IoVectoredBuf for Lent {
    fn iter_slice(&self) -> impl Iterator<Item = &[u8]> {
        self.0.slices()
    }
}

/// A machine that the tasks of one thread share. It is never borrowed across an `await`.
#[derive(Debug)]
pub struct Port<M> {
    machine: RefCell<M>,
    origin: Instant,
    runner: RefCell<Option<Waker>>,
    waiters: RefCell<Vec<Waker>>,
}

impl<M: Machine> Port<M> {
    /// Nothing moves unless [`run`](Self::run) is polled.
    pub fn new(machine: M) -> Self {
        Self {
            machine: RefCell::new(machine),
            origin: Instant::now(),
            runner: RefCell::default(),
            waiters: RefCell::default(),
        }
    }

    /// Makes a call that never has to wait.
    pub fn call<T>(&self, call: impl FnOnce(&mut M) -> T) -> T {
        let result = self.attempt(call);
        self.wake_waiters();
        result
    }

    /// Repeats a call after each change, until it is ready.
    pub async fn wait<T>(&self, mut call: impl FnMut(&mut M) -> Poll<T>) -> T {
        let result = poll_fn(|cx| {
            let result = self.attempt(&mut call);
            let mut waiters = self.waiters.borrow_mut();
            if result.is_pending() && !waiters.iter().any(|waker| waker.will_wake(cx.waker())) {
                waiters.push(cx.waker().clone());
            }
            result
        });
        result.inspect(|_| self.wake_waiters()).await
    }

    /// Runs the connection to its outcome. Returning cancels what the kernel still has.
    pub async fn run(&self, socket: TcpStream) -> Result<(), Error> {
        // These two outlive each `select`: a cancelled operation would take its bytes with it.
        let mut reading = pin!(self.read_to_end(&socket).fuse());
        let mut writing = pin!(Fuse::terminated());
        loop {
            let now = self.now();
            let (action, deadline, outcome) = self.call(|machine| {
                if machine.deadline().is_some_and(|deadline| deadline <= now) {
                    machine.tick(now);
                }
                let action = machine.poll_action(now);
                (action, machine.deadline(), machine.outcome())
            });
            if let Some(outcome) = outcome {
                return outcome;
            }
            if let Some(action) = action {
                writing.set(self.perform(action, &socket).fuse());
            }
            let timer = deadline.map(|at| sleep(at.duration_since(now)).fuse());
            let mut timer = pin!(OptionFuture::from(timer));
            select_biased! {
                () = reading => {}
                () = writing => {}
                () = self.needs_poll().fuse() => {}
                _ = timer => {}
            }
        }
    }

    async fn read_to_end(&self, mut socket: &TcpStream) {
        let mut block = BytesMut::with_capacity(BLOCK);
        loop {
            let BufResult(result, filled) = socket.read(block).await;
            let bytes = filled.freeze();
            match result {
                Ok(0) => return self.call(M::receive_eof),
                Ok(_) => self.call(|m| m.receive_shared(self.now(), bytes.clone(), BLOCK)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return self.call(|machine| machine.read_failed(error.into())),
            }
            // The block is ours again unless a stream has kept a slice of it.
            block = bytes
                .try_into_mut()
                .unwrap_or_else(|_| BytesMut::with_capacity(BLOCK));
            block.clear();
        }
    }

    async fn perform(&self, action: Action, mut socket: &TcpStream) {
        match action {
            Action::NeedWrite(batch) => {
                let BufResult(result, Lent(batch)) = socket.write_vectored(Lent(batch)).await;
                self.call(|machine| report_write(machine, self.now(), batch, result));
            }
            // A bare socket holds nothing back. Under TLS, flush here.
            Action::NeedFlush => self.call(|machine| machine.flush_done(self.now())),
            Action::NeedShutdown => match socket.shutdown().await {
                Ok(()) => self.call(|machine| machine.shutdown_done(self.now())),
                Err(error) => self.call(|machine| machine.write_failed(error.into())),
            },
        }
    }

    fn needs_poll(&self) -> impl Future<Output = ()> {
        poll_fn(|cx| {
            if self.machine.borrow().needs_poll() {
                return Poll::Ready(());
            }
            self.runner.replace(Some(cx.waker().clone()));
            Poll::Pending
        })
    }

    /// Even a pending read can free credit, which has to be sent.
    fn attempt<T>(&self, call: impl FnOnce(&mut M) -> T) -> T {
        let result = call(&mut self.machine.borrow_mut());
        if self.machine.borrow().needs_poll()
            && let Some(runner) = self.runner.take()
        {
            runner.wake();
        }
        result
    }

    fn wake_waiters(&self) {
        self.waiters.take().into_iter().for_each(Waker::wake);
    }

    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }
}

/// Tells a machine how one write of its batch went.
fn report_write(
    machine: &mut impl Machine,
    now: Time,
    mut batch: Batch,
    result: io::Result<usize>,
) {
    match result {
        Ok(0) => machine.write_failed(io::Error::from(io::ErrorKind::WriteZero).into()),
        Ok(count) => {
            batch.advance(count);
            machine.write_done(now, batch);
        }
        // The machine offers the same bytes again.
        Err(error) if error.kind() == io::ErrorKind::Interrupted => machine.write_done(now, batch),
        Err(error) => machine.write_failed(error.into()),
    }
}
