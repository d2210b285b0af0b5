//! A client that reads only when it is told to.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::task::Poll;
use std::thread::sleep;
use std::time::{Duration, Instant};

use bytes::Buf;
use sansmux::http2::{ClientSession, Headers};
use sansmux::testing::Pattern;
use sansmux::yamux::Session;
use sansmux::{Action, StreamKey, Streams, Time};
use sansmux_tests::echo::Protocol;
use socket2::SockRef;

use crate::ports::PATIENCE;
use crate::socket_pair;

/// The load fits the first windows, so the client needs no credit, and is many times what the sockets hold.
const STREAMS: u64 = 16;
const BYTES: usize = 200_000;
const SOCKET_BUFFER: usize = 64 * 1024;

const PAUSE: Duration = Duration::from_millis(20);

pub fn small_socket_pair() -> (TcpStream, TcpStream) {
    let (near, far) = socket_pair();
    for socket in [&near, &far].map(SockRef::from) {
        socket.set_tcp_nodelay(true).unwrap();
        socket.set_send_buffer_size(SOCKET_BUFFER).unwrap();
        socket.set_recv_buffer_size(SOCKET_BUFFER).unwrap();
    }
    (near, far)
}

pub struct Client {
    machine: Box<dyn Streams>,
    socket: TcpStream,
    keys: Vec<StreamKey>,
}

impl Client {
    /// Opens the streams, and learns the server's windows.
    pub fn new(wire: Protocol, socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        let (keys, machine): (_, Box<dyn Streams>) = if let Protocol::Http2 = wire {
            let mut session = ClientSession::new(Default::default());
            let head = || Headers::request("POST", "http", "localhost", "/echo");
            let keys = (0..STREAMS).map(|_| session.open(head()).unwrap());
            (keys.collect(), Box::new(session))
        } else {
            let mut session = Session::client(Default::default());
            let keys = (0..STREAMS).map(|_| session.open().unwrap());
            (keys.collect(), Box::new(session))
        };
        let mut client = Self {
            machine,
            socket,
            keys,
        };
        // A pong may overtake the window updates that were owed with it, but not those before.
        for _ in 0..2 {
            let ping = client.machine.ping();
            client.exchange_until(|machine| machine.pong(ping)).unwrap();
        }
        client
    }

    /// Ends only if the server reads while its own write is blocked.
    pub fn send_without_reading(&mut self) -> io::Result<()> {
        for (number, &key) in (0..).zip(&self.keys) {
            let mut payload = Pattern::new(number).bytes(0, BYTES).into();
            assert_eq!(self.machine.send(key, &mut payload)?, Poll::Ready(()));
            self.machine.finish(key)?;
        }
        self.write_all()?;
        assert_eq!(self.machine.stats().queued_to_send, 0, "credit ran out");
        Ok(())
    }

    /// Waits until the echo has begun to arrive and has stopped short.
    pub fn wait_until_full(&self) {
        let mut buffer = vec![0; STREAMS as usize * BYTES];
        let mut before = 0;
        loop {
            let waiting = self.socket.peek(&mut buffer).unwrap();
            assert!(
                waiting < buffer.len() / 4,
                "the socket holds too much to block a write"
            );
            if std::mem::replace(&mut before, waiting) == waiting {
                return;
            }
            sleep(PAUSE);
        }
    }

    pub fn expect_echoes(&mut self) {
        for (number, key) in (0..).zip(self.keys.clone()) {
            let echo = self.exchange_until(|machine| machine.recv_to_end(key, BYTES));
            assert!(
                echo.unwrap() == Pattern::new(number).bytes(0, BYTES),
                "stream {number}"
            );
            self.machine.release_send(key);
            self.machine.release_recv(key);
        }
    }

    pub fn close(mut self) {
        self.machine.close(PATIENCE);
        (self.exchange_until(|machine| machine.outcome().map_or(Poll::Pending, Poll::Ready)))
            .unwrap();
    }

    /// Writes fail once the server's socket is closed, which it is not while a write of its own holds it.
    pub fn expect_hang_up(mut self) {
        let start = Instant::now();
        let error = loop {
            match self.socket.write(&[0]) {
                Ok(_) => assert!(start.elapsed() < PATIENCE, "the socket is still open"),
                Err(error) => break error,
            }
            sleep(PAUSE);
        };
        assert!(
            !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut),
            "{error}"
        );
    }

    fn exchange_until<T>(&mut self, mut call: impl FnMut(&mut dyn Streams) -> Poll<T>) -> T {
        let mut buffer = vec![0; SOCKET_BUFFER];
        loop {
            self.write_all().unwrap();
            if let Poll::Ready(result) = call(&mut *self.machine) {
                return result;
            }
            match self.socket.read(&mut buffer).unwrap() {
                0 => self.machine.receive_eof(),
                count => self.machine.receive(Time::ZERO, &buffer[..count]),
            }
        }
    }

    fn write_all(&mut self) -> io::Result<()> {
        while let Some(action) = self.machine.poll_action(Time::ZERO) {
            match action {
                Action::NeedWrite(mut batch) => {
                    batch.advance(self.socket.write(batch.chunk())?);
                    self.machine.write_done(Time::ZERO, batch);
                }
                Action::NeedFlush => self.machine.flush_done(Time::ZERO),
                Action::NeedShutdown => {
                    self.socket.shutdown(Shutdown::Write)?;
                    self.machine.shutdown_done(Time::ZERO);
                }
            }
        }
        Ok(())
    }
}
