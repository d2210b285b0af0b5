//! The two threads that run a port on a socket. One reads; the other writes and keeps time.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Buf;

use super::socket::Socket;
use super::wait;
use crate::driver::{CATCH_UP, LATE, ReadBuffer, ReadOutcome};
use crate::{Action, Batch, Machine, Port, Time};

/// A write that is blocked comes back this often, so that its thread sees a deadline or an abort.
const WRITE_SLICE: Duration = Duration::from_millis(50);

/// A read buffer that has grown is freed after this long with no input.
const IDLE_TIME: Duration = Duration::from_millis(100);

/// How often input is offered again that a budget has had no room for.
const ROOM_PAUSE: Duration = Duration::from_millis(10);

struct Shared {
    socket: Socket,
    origin: Instant,
}

/// The threads end with the connection.
pub(super) fn spawn(port: Port, socket: Socket) -> io::Result<()> {
    socket.prepare(WRITE_SLICE)?;
    let origin = Instant::now();
    let shared = Arc::new(Shared { socket, origin });
    let start = |name: &str, run: fn(&Shared, Port)| {
        let (shared, port) = (shared.clone(), port.clone());
        let builder = thread::Builder::new().name(name.into());
        builder.spawn(move || run(&shared, port)).map(drop)
    };
    start("sansmux-read", Shared::read_to_end)?;
    start("sansmux-write", Shared::write_to_end).inspect_err(|_| shared.hang_up())
}

impl Shared {
    fn write_to_end(&self, mut port: Port) {
        let (mut action, mut deadline) = (None, None);
        loop {
            self.tick_if_due(&mut port, deadline);
            action = port.poll_action(self.now()).or(action);
            deadline = port.deadline();
            if port.outcome().is_some() {
                return self.hang_up();
            }
            match action.take() {
                Some(Action::NeedWrite(batch)) => action = self.write(&mut port, batch),
                Some(Action::NeedFlush) => port.flush_done(self.now()),
                Some(Action::NeedShutdown) => match self.socket.shutdown(Shutdown::Write) {
                    Ok(()) => port.shutdown_done(self.now()),
                    Err(error) => port.write_failed(error.into()),
                },
                None => {
                    let timeout = deadline.map(|at| at.duration_since(self.now()));
                    let _ = wait::for_poll(timeout, |cx| port.poll_needed(cx));
                }
            }
        }
    }

    /// Gives the action back if the socket has taken nothing yet.
    fn write(&self, port: &mut Port, mut batch: Batch) -> Option<Action> {
        let mut slices = [IoSlice::new(&[]); 64];
        let count = batch.chunks_vectored(&mut slices);
        match self.socket.write(&slices[..count]) {
            Ok(0) => port.write_failed(io::Error::from(io::ErrorKind::WriteZero).into()),
            Ok(count) => {
                batch.advance(count);
                port.write_done(self.now(), batch);
            }
            Err(error) if is_pause(&error) => return Some(Action::NeedWrite(batch)),
            Err(error) => port.write_failed(error.into()),
        }
        None
    }

    fn tick_if_due(&self, port: &mut Port, deadline: Option<Time>) {
        let now = self.now();
        if let Some(deadline) = deadline.filter(|at| *at <= now) {
            // The process was suspended, and the other thread may have the answer that meets the deadline.
            if now.duration_since(deadline) >= LATE && port.has_timeout_by(now) {
                thread::sleep(CATCH_UP);
            }
            port.tick(self.now());
        }
    }

    fn read_to_end(&self, mut port: Port) {
        let (mut buffer, mut has_timeout) = (ReadBuffer::default(), false);
        loop {
            let result = match self.socket.read(buffer.space()) {
                Err(error) if is_pause(&error) => None,
                result => Some(result),
            };
            if let Some(result) = result {
                let read = ReadOutcome::new(result, &mut buffer);
                let Some(len) = read.len() else {
                    return read.report(&mut port, self.now());
                };
                let taken = read.report_some(&mut port, self.now());
                if taken < len {
                    self.offer_until_taken(&mut port, &buffer.keep(taken..len));
                }
            } else {
                buffer = ReadBuffer::default();
            }
            if port.outcome().is_some() {
                return;
            }
            buffer.fit(true, |len| port.reserve_buffers(len));
            if buffer.has_grown() != has_timeout {
                has_timeout = !has_timeout;
                // A socket that refuses this is dead, which the next read reports.
                let _ = self
                    .socket
                    .set_read_timeout(has_timeout.then_some(IDLE_TIME));
            }
        }
    }

    fn offer_until_taken(&self, port: &mut Port, mut rest: &[u8]) {
        while !rest.is_empty() && port.outcome().is_none() {
            match port.receive_some(self.now(), rest) {
                0 => thread::sleep(ROOM_PAUSE),
                taken => rest = &rest[taken..],
            }
        }
    }

    /// Ends a read that is blocked. It fails only if the socket is dead already.
    fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }
}

/// A socket's timeout is `WouldBlock` on Unix. There, `TimedOut` is the death of the connection.
fn is_pause(error: &io::Error) -> bool {
    match error.kind() {
        io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock => true,
        io::ErrorKind::TimedOut => cfg!(windows),
        _ => false,
    }
}
