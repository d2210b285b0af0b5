//! An echo server on mio, with a pure machine and no handles: `cargo run --example mio`.

use std::io::{self, ErrorKind::WouldBlock, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{collections::HashMap, task::Poll, task::ready, thread};

use sansmux::bytes::{Buf, Bytes};
use sansmux::yamux::{Config, Session};
use sansmux::{Action, Budget, Error, Event, Machine, StreamKey, Streams, Time};

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let dialed = TcpStream::connect(listener.local_addr()?)?;
    let (accepted, _) = listener.accept()?;
    accepted.set_nonblocking(true)?;
    accepted.set_nodelay(true)?;
    let session = Session::server(Config::default().untrusted(&Budget::new(64 << 20))?);
    let server = thread::spawn(|| serve(session, mio::net::TcpStream::from_std(accepted)));

    let client = sansmux::blocking::Blocking::client(dialed, Config::default())?;
    let mut stream = client.open()?;
    stream.send(vec![7; 8 << 20].into())?;
    stream.finish()?;
    assert_eq!(io::copy(&mut stream, &mut io::sink())?, 8 << 20);
    client.close(Duration::from_secs(5))?;
    server.join().expect("the server does not panic")
}

fn serve(mut session: Session, mut socket: mio::net::TcpStream) -> io::Result<()> {
    let (mut poll, mut events) = (mio::Poll::new()?, mio::Events::with_capacity(8));
    let both = mio::Interest::READABLE | mio::Interest::WRITABLE;
    poll.registry().register(&mut socket, mio::Token(0), both)?;
    let (origin, mut buffer, mut streams) = (Instant::now(), vec![0; 65536], HashMap::new());
    let (mut action, mut is_input_open) = (None, true);
    loop {
        let now = Time::ZERO + origin.elapsed();
        let read = is_input_open.then(|| socket.read(&mut buffer));
        let read = read.filter(|it| !matches!(it, Err(error) if error.kind() == WouldBlock));
        let has_read = read.is_some();
        is_input_open &= matches!(read, None | Some(Ok(1..)));
        match read {
            Some(Ok(0)) => session.receive_eof(),
            Some(Ok(count)) => session.receive(now, &buffer[..count]),
            Some(Err(error)) => session.read_failed(error.into()),
            None => {}
        }
        if session.deadline().is_some_and(|at| at <= now) {
            session.tick(now);
        }
        while let Some(event) = session.poll_event() {
            while let Poll::Ready(Ok(Some(key))) = session.accept() {
                streams.insert(key, Bytes::new());
            }
            if let Event::Readable(key) | Event::Writable(key) | Event::Ended(key) = event
                && let Some(held) = streams.get_mut(&key)
                && echo(&mut session, key, held).is_ready()
            {
                streams.remove(&key);
                session.release_send(key);
                session.release_recv(key);
            }
        }
        match session.poll_action(now).or(action.take()) {
            Some(Action::NeedWrite(mut batch)) => match socket.write(batch.chunk()) {
                Ok(count) => {
                    batch.advance(count);
                    session.write_done(now, batch);
                }
                // A batch that is given back is offered again at once, so keep it until mio says.
                Err(error) if error.kind() == WouldBlock => action = Some(Action::NeedWrite(batch)),
                Err(error) => session.write_failed(error.into()),
            },
            Some(Action::NeedFlush) => session.flush_done(now),
            Some(Action::NeedShutdown) => match socket.shutdown(Shutdown::Write) {
                Ok(()) => session.shutdown_done(now),
                Err(error) => session.write_failed(error.into()),
            },
            None => {}
        }
        if let Some(outcome) = session.outcome() {
            return Ok(outcome?);
        }
        if !has_read && !session.needs_poll() {
            let timeout = session.deadline().map(|at| at.duration_since(now));
            poll.poll(&mut events, timeout)?;
        }
    }
}

fn echo(session: &mut Session, key: StreamKey, held: &mut Bytes) -> Poll<Result<(), Error>> {
    loop {
        ready!(session.send(key, held))?;
        match ready!(session.recv(key))? {
            Some(bytes) => *held = bytes,
            None => return Poll::Ready(session.finish(key)),
        }
    }
}
