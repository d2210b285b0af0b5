//! A machine on a blocking socket, with threads and no async.

use std::io::{self, IoSlice, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use sansmux::bytes::Buf;
use sansmux::{Action, Batch, Error, Machine, Time};

/// A machine that threads share. No I/O happens under its lock.
#[derive(Debug)]
pub struct Port<M> {
    machine: Mutex<M>,
    origin: Instant,
    /// Wakes [`run`](Self::run).
    needs_poll: Condvar,
    /// Wakes every [`wait`](Self::wait).
    changed: Condvar,
}

impl<M: Machine + Send> Port<M> {
    /// Nothing moves until [`run`](Self::run) is called.
    pub fn new(machine: M) -> Self {
        Self {
            machine: Mutex::new(machine),
            origin: Instant::now(),
            needs_poll: Condvar::new(),
            changed: Condvar::new(),
        }
    }

    /// Makes a call that never has to wait.
    pub fn call<T>(&self, call: impl FnOnce(&mut M) -> T) -> T {
        let result = call(&mut self.lock());
        self.needs_poll.notify_one();
        self.changed.notify_all();
        result
    }

    /// Repeats a call after each change, until it is ready.
    pub fn wait<T>(&self, mut call: impl FnMut(&mut M) -> Poll<T>) -> T {
        let mut machine = self.lock();
        loop {
            let result = call(&mut machine);
            // Even a pending read can free credit, which has to be sent.
            if machine.needs_poll() {
                self.needs_poll.notify_one();
            }
            if let Poll::Ready(result) = result {
                self.changed.notify_all();
                return result;
            }
            machine = self
                .changed
                .wait(machine)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Runs the connection to its outcome, with one more thread to read and one to write.
    pub fn run(&self, socket: TcpStream) -> Result<(), Error> {
        let socket = &socket;
        let (writer, actions) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| self.read_to_end(socket));
            scope.spawn(|| {
                for action in actions {
                    self.perform(action, socket);
                }
            });
            let outcome = self.direct(writer);
            // This ends a read or a write that is blocked. It fails only if the socket is dead already.
            let _ = socket.shutdown(Shutdown::Both);
            outcome
        })
    }

    /// Hands out actions and keeps time. It never touches the socket, so no peer can hold it up.
    fn direct(&self, writer: mpsc::Sender<Action>) -> Result<(), Error> {
        let mut machine = self.lock();
        loop {
            let now = self.now();
            if machine.deadline().is_some_and(|deadline| deadline <= now) {
                machine.tick(now);
            }
            let action = machine.poll_action(now);
            self.changed.notify_all();
            if let Some(outcome) = machine.outcome() {
                return outcome;
            }
            if action.is_some_and(|action| writer.send(action).is_err()) {
                machine.write_failed(io::Error::other("the writing thread died").into());
                continue;
            }
            let timeout = machine
                .deadline()
                .map_or(Duration::MAX, |at| at.duration_since(now));
            let woken = self.needs_poll.wait_timeout(machine, timeout);
            (machine, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn read_to_end(&self, mut socket: &TcpStream) {
        let mut buffer = vec![0; 64 * 1024];
        while self.lock().outcome().is_none() {
            match socket.read(&mut buffer) {
                Ok(0) => return self.call(M::receive_eof),
                Ok(count) => self.call(|machine| machine.receive(self.now(), &buffer[..count])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return self.call(|machine| machine.read_failed(error.into())),
            }
        }
    }

    fn perform(&self, action: Action, mut socket: &TcpStream) {
        match action {
            Action::NeedWrite(batch) => {
                let slices: Vec<_> = batch.slices().map(IoSlice::new).collect();
                let result = socket.write_vectored(&slices);
                self.call(|machine| report_write(machine, self.now(), batch, result));
            }
            // A bare socket holds nothing back. Under TLS, flush here.
            Action::NeedFlush => self.call(|machine| machine.flush_done(self.now())),
            Action::NeedShutdown => match socket.shutdown(Shutdown::Write) {
                Ok(()) => self.call(|machine| machine.shutdown_done(self.now())),
                Err(error) => self.call(|machine| machine.write_failed(error.into())),
            },
        }
    }

    fn lock(&self) -> MutexGuard<'_, M> {
        self.machine.lock().unwrap_or_else(PoisonError::into_inner)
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
