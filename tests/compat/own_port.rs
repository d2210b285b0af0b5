//! A user's own `Transport` and `Clock`, and the conformance checks for them.

#![allow(warnings)]

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures::future::try_join3;
use futures::io::Cursor;
use futures::{AsyncRead, AsyncWrite, FutureExt};
use sansmux::testing::conformance::{
    Io, Nonconformance, check_clock, check_sockets, check_wrapper,
};
use sansmux::testing::{Faults, Sim};
use sansmux::yamux::Config;
use sansmux::{Clock, Connection, FuturesIo, Time, Transport};
use smol::Timer;

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> Outcome {
    smol::block_on(conformance())?;
    smol::block_on(futures_io());
    provided_methods()
}

/// Has only the required methods, so a new one without a default fails here.
struct Plain(Io);

impl Transport for Plain {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, &slices[0])
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_close(cx)
    }
}

/// Has only the required methods too.
struct Wall(Instant, Timer);

impl Clock for Wall {
    fn now(&self) -> Time {
        Time::ZERO + self.0.elapsed()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        self.1.set_after(deadline.duration_since(self.now()));
        self.1.poll_unpin(cx).map(drop)
    }
}

/// Overrides the provided methods as well, and forwards all to a trait object.
struct Layer<T: ?Sized>(Box<T>);

impl Transport for Layer<dyn Transport> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.poll_read(cx, buffer)
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_write(cx, slices)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_shutdown(cx)
    }

    fn is_vectored(&self) -> bool {
        self.0.is_vectored()
    }
}

impl Clock for Layer<dyn Clock> {
    fn now(&self) -> Time {
        self.0.now()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        self.0.poll_until(cx, deadline)
    }

    fn yield_now(&mut self, cx: &mut Context<'_>) {
        self.0.yield_now(cx);
    }
}

async fn conformance() -> Result<(), Nonconformance> {
    let connect = async || {
        let listener = smol::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = smol::net::TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let (far, _) = listener.accept().await.unwrap();
        (FuturesIo::new(near), FuturesIo::new(far))
    };
    let clock = Wall(Instant::now(), Timer::never());
    let ((), (), ()) = try_join3(
        check_wrapper(Plain),
        check_sockets(connect),
        check_clock(clock),
    )
    .await?;
    Ok(())
}

async fn futures_io() {
    let plain: FuturesIo<Cursor<Vec<u8>>> = FuturesIo::new(Cursor::new(Vec::new()));
    assert!(!plain.is_vectored());
    let refuse: fn(&Cursor<Vec<u8>>) -> io::Result<()> = |_| Err(io::ErrorKind::Other.into());
    let mut transport = plain.vectored().shutdown_with(refuse);
    assert!(transport.is_vectored());

    let slices = [IoSlice::new(b"a"), IoSlice::new(b"b")];
    assert_eq!(
        poll_fn(|cx| transport.poll_write(cx, &slices))
            .await
            .unwrap(),
        2
    );
    assert!(poll_fn(|cx| transport.poll_shutdown(cx)).await.is_err());
    let io: Cursor<Vec<u8>> = transport.into_inner();
    assert_eq!(io.into_inner(), b"ab");
}

fn provided_methods() -> Outcome {
    let sim = Sim::new(0);
    let (near, far) = sim.link(Faults::default());
    let near = Layer::<dyn Transport>(Box::new(near));
    let clock = Layer::<dyn Clock>(Box::new(sim.clock()));
    let (client, driver) = Connection::client(near, clock, Config::default());
    sim.spawn(driver);
    let (server, driver) = Connection::server(far, sim.clock(), Config::default());
    sim.spawn(driver);
    Ok(sim.run(async move {
        client.ping().await?;
        client.close(Duration::from_secs(1)).await?;
        server.closed().await
    })??)
}
