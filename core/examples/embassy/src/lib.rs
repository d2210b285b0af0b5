//! yamux on embassy and embedded-io-async, without `std`. Two pipes stand in for a serial line.

#![no_std]

extern crate alloc;

use core::{future::poll_fn, time::Duration};

use embassy_futures::join::join3;
use embassy_futures::select::{Either3, select, select3};
use embassy_sync::{blocking_mutex::raw::NoopRawMutex, channel::Channel, pipe::Pipe};
use embassy_time::{Instant, Timer};
use embedded_io_async::{Read, Write};
use sansmux::yamux::{Config, Session};
use sansmux::{Action, Cause, Connection, Error, Machine, Port, Time, bytes::Buf};

/// Runs a connection to its outcome.
pub async fn run(mut port: Port, mut rx: impl Read, mut tx: impl Write) -> Result<(), Error> {
    let now = || Time::from_nanos(Instant::now().as_micros() * 1000);
    let cause = |error: &dyn core::error::Error| Cause::new(alloc::format!("{error}"));
    port.set_half_close(false);
    let (mut reader, mut writer) = (port.clone(), port.clone());
    let actions = Channel::<NoopRawMutex, Action, 1>::new();
    let reading = async {
        let mut buffer = [0; 256];
        loop {
            match rx.read(&mut buffer).await {
                Ok(0) => break reader.receive_eof(),
                Ok(count) => reader.receive(now(), &buffer[..count]),
                Err(error) => break reader.read_failed(cause(&error)),
            }
        }
        core::future::pending().await
    };
    let writing = async {
        loop {
            let done = match actions.receive().await {
                Action::NeedWrite(mut batch) => tx.write(batch.chunk()).await.map(|count| {
                    batch.advance(count);
                    writer.write_done(now(), batch);
                }),
                Action::NeedFlush => tx.flush().await.map(|()| writer.flush_done(now())),
                Action::NeedShutdown => tx.flush().await.map(|()| writer.shutdown_done(now())),
            };
            done.unwrap_or_else(|error| writer.write_failed(cause(&error)));
        }
    };
    let directing = async {
        loop {
            if let Some(action) = port.poll_action(now()) {
                actions.send(action).await;
            }
            if let Some(outcome) = port.outcome() {
                return outcome;
            }
            let deadline = port.deadline().map_or(u64::MAX, Time::as_nanos);
            let timer = Timer::at(Instant::from_micros(deadline.div_ceil(1000)));
            select(poll_fn(|cx| port.poll_needed(cx)), timer).await;
            if deadline <= now().as_nanos() {
                port.tick(now());
            }
        }
    };
    match select3(reading, writing, directing).await {
        Either3::First(outcome) | Either3::Second(outcome) | Either3::Third(outcome) => outcome,
    }
}

/// A client and a server exchange a message, and both close.
pub async fn demo() -> Result<(), Error> {
    let [there, back] = [const { Pipe::<NoopRawMutex, 64>::new() }; 2];
    let (client, near) = Connection::with_port(Session::client(Config::default()));
    let (server, far) = Connection::with_port(Session::server(Config::default()));
    let talking = async {
        let mut outbound = client.open().await?;
        outbound.send("ping".into()).await?;
        outbound.finish()?;
        let mut inbound = server.accept().await?.expect("a stream");
        assert_eq!(inbound.recv_to_end(100).await?, "ping");
        inbound.send("pong".into()).await?;
        inbound.finish()?;
        assert_eq!(outbound.recv_to_end(100).await?, "pong");
        client.close(Duration::from_secs(5)).await
    };
    let ended = join3(talking, run(near, &back, &there), run(far, &there, &back)).await;
    ended.0.and(ended.1).and(ended.2)
}
