//! The two threads that run a port on a socket. One reads; the other writes and keeps time.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};

use super::duty::Duty;
use super::socket::Socket;
use super::wait;
use crate::driver::{CATCH_UP, LATE, ReadBuffer, ReadOutcome};
use crate::{Action, Batch, Machine, Port, Time};

/// A write that is blocked comes back this often, so that its thread sees a deadline or an abort.
pub(super) const WRITE_SLICE: Duration = Duration::from_millis(50);

/// How long a caller waits in a read of the socket, where no wake reaches it.
const READ_SLICE: Duration = Duration::from_millis(2);

/// A read buffer that has grown is freed after this long with no input.
const IDLE_TIME: Duration = Duration::from_millis(100);

/// How often input is offered again that a budget has had no room for.
const ROOM_PAUSE: Duration = Duration::from_millis(10);

/// Only the two threads keep it alive, so the socket closes with the connection.
pub(super) struct Threads {
    socket: Socket,
    origin: Instant,
    reading: Duty<Reader>,
    writing: Duty<Writer>,
}

struct Reader {
    port: Port,
    buffer: ReadBuffer,
    /// The rest of a read that a budget has had no room for.
    undecoded: Bytes,
    socket_timeout: Option<Duration>,
    has_ended: bool,
}

struct Writer {
    port: Port,
    action: Option<Action>,
    deadline: Option<Time>,
}

impl Threads {
    /// The threads end with the connection.
    pub(super) fn spawn(port: Port, socket: Socket) -> io::Result<Weak<Self>> {
        socket.prepare(WRITE_SLICE)?;
        let threads = Arc::new(Self {
            socket,
            origin: Instant::now(),
            reading: Duty::new(Reader {
                port: port.clone(),
                buffer: ReadBuffer::default(),
                undecoded: Bytes::new(),
                socket_timeout: None,
                has_ended: false,
            }),
            writing: Duty::new(Writer {
                port,
                action: None,
                deadline: None,
            }),
        });
        let start = |name: &str, run: fn(&Self)| {
            let threads = threads.clone();
            let builder = thread::Builder::new().name(name.into());
            builder.spawn(move || run(&threads)).map(drop)
        };
        start("sansmux-read", Self::read_to_end)?;
        start("sansmux-write", Self::write_to_end).inspect_err(|_| threads.hang_up())?;
        Ok(Arc::downgrade(&threads))
    }

    /// See [`Duty::step_in`].
    pub(super) fn write_for_caller(&self, waker: &Waker) -> bool {
        self.writing
            .step_in(waker, |writer| self.perform(writer).unwrap_or(0))
    }

    /// See [`Duty::step_in`].
    pub(super) fn read_for_caller(&self, waker: &Waker) -> bool {
        self.reading
            .step_in(waker, |reader| self.read(reader, Some(READ_SLICE)))
    }

    fn write_to_end(&self) {
        self.writing.run(|writer| {
            self.perform(writer).or_else(|| {
                let timeout = writer.deadline.map(|at| at.duration_since(self.now()));
                writer.port.outcome().is_none().then(|| {
                    let _ = wait::for_poll(timeout, |cx| writer.port.poll_needed(cx));
                    0
                })
            })
        });
        self.hang_up();
    }

    /// Gives the number of bytes written, or `None` if there is no write to do.
    fn perform(&self, writer: &mut Writer) -> Option<usize> {
        let port = &mut writer.port;
        loop {
            self.tick_if_due(port, writer.deadline);
            let action = port.poll_action(self.now()).or(writer.action.take());
            writer.deadline = port.deadline();
            match action.filter(|_| port.outcome().is_none())? {
                Action::NeedWrite(batch) => return Some(self.write(writer, batch)),
                Action::NeedFlush => port.flush_done(self.now()),
                Action::NeedShutdown => match self.socket.shutdown(Shutdown::Write) {
                    Ok(()) => port.shutdown_done(self.now()),
                    Err(error) => port.write_failed(error.into()),
                },
            }
        }
    }

    fn write(&self, Writer { port, action, .. }: &mut Writer, mut batch: Batch) -> usize {
        let mut slices = [IoSlice::new(&[]); 64];
        let count = batch.chunks_vectored(&mut slices);
        match self.socket.write(&slices[..count]) {
            Ok(0) => port.write_failed(io::Error::from(io::ErrorKind::WriteZero).into()),
            Ok(count) => {
                batch.advance(count);
                port.write_done(self.now(), batch);
                return count;
            }
            Err(error) if is_pause(&error) => *action = Some(Action::NeedWrite(batch)),
            Err(error) => port.write_failed(error.into()),
        }
        0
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

    fn read_to_end(&self) {
        self.reading.run(|reader| {
            if reader.has_ended || reader.port.outcome().is_some() {
                return None;
            }
            if !reader.undecoded.is_empty() {
                self.offer_again(reader);
                return Some(0);
            }
            let len = self.read(reader, reader.buffer.has_grown().then_some(IDLE_TIME));
            if len == 0 {
                reader.buffer = ReadBuffer::default();
                reader.fit_buffer();
            }
            Some(len)
        });
    }

    /// Gives the number of bytes read.
    fn read(&self, reader: &mut Reader, timeout: Option<Duration>) -> usize {
        if reader.has_ended || !reader.undecoded.is_empty() {
            return 0;
        }
        if std::mem::replace(&mut reader.socket_timeout, timeout) != timeout {
            // A socket that refuses this is dead, which the read reports.
            let _ = self.socket.set_read_timeout(timeout);
        }
        let read = match self.socket.read(reader.buffer.space()) {
            Err(error) if is_pause(&error) => return 0,
            result => ReadOutcome::new(result, &mut reader.buffer),
        };
        let len = read.len().unwrap_or(0);
        reader.has_ended = len == 0;
        let taken = read.report_some(&mut reader.port, self.now());
        if taken < len {
            reader.undecoded = reader.buffer.keep(taken..len);
        } else {
            reader.fit_buffer();
        }
        len
    }

    fn offer_again(&self, reader: &mut Reader) {
        match reader.port.receive_some(self.now(), &reader.undecoded) {
            0 => thread::sleep(ROOM_PAUSE),
            taken if taken < reader.undecoded.len() => reader.undecoded.advance(taken),
            _ => {
                reader.undecoded = Bytes::new();
                reader.fit_buffer();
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

impl Reader {
    fn fit_buffer(&mut self) {
        self.buffer.fit(true, |len| self.port.reserve_buffers(len));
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
