//! The adapters pass the conformance checks, and each flawed port fails the rule that it breaks.

use std::io::{self, IoSlice};
use std::task::{Context, Poll, Waker};

use sansmux::testing::conformance::{
    Io, Nonconformance, check_clock, check_sockets, check_wrapper,
};
use sansmux::{Clock, FuturesIo, Time, Transport};
use sansmux_tests::runtime::{AsyncStd, Runtime, Smol, Tokio};
use tokio_util::compat::FuturesAsyncReadCompatExt;

use crate::socket_pair;

fn check_adapter<R: Runtime, T: Transport>(wrap: fn(Io) -> T) {
    R::block_on(async {
        check_clock(R::Clock::default()).await.unwrap();
        check_wrapper(wrap).await.unwrap();
        let connect = async || {
            let (near, far) = socket_pair();
            (R::adopt(near).unwrap(), R::adopt(far).unwrap())
        };
        check_sockets(connect).await.unwrap();
    });
}

#[test]
fn the_tokio_adapter_conforms() {
    check_adapter::<Tokio, _>(|io| sansmux_tokio::transport(io.compat()));
}

#[test]
fn the_smol_adapter_conforms() {
    check_adapter::<Smol, _>(sansmux_smol::transport);
}

#[test]
fn the_async_std_adapter_conforms() {
    check_adapter::<AsyncStd, _>(sansmux_async_std::transport);
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    SkipsFlush,
    SendsNoFin,
    LosesTheWriteWaker,
    ClaimsAllSlices,
}

struct Flawed(FuturesIo<Io>, Flaw);

impl Transport for Flawed {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.0.poll_read(cx, buffer)
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match self.1 {
            Flaw::ClaimsAllSlices => {
                (self.0.poll_write(cx, slices)).map_ok(|_| slices.iter().map(|s| s.len()).sum())
            }
            Flaw::LosesTheWriteWaker => self
                .0
                .poll_write(&mut Context::from_waker(Waker::noop()), slices),
            _ => self.0.poll_write(cx, slices),
        }
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.1 == Flaw::SkipsFlush {
            Poll::Ready(Ok(()))
        } else {
            self.0.poll_flush(cx)
        }
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.1 == Flaw::SendsNoFin {
            self.0.poll_flush(cx)
        } else {
            self.0.poll_shutdown(cx)
        }
    }
}

/// A clock that keeps the first deadline that it is given.
struct Stubborn(sansmux_smol::Clock, Option<Time>);

impl Clock for Stubborn {
    fn now(&self) -> Time {
        self.0.now()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        let kept = *self.1.get_or_insert(deadline);
        self.0.poll_until(cx, kept).map(|()| self.1 = None)
    }
}

// One test, since most of these fail by being left asleep and can wait side by side.
#[test]
fn each_flaw_fails_the_rule_that_it_breaks() {
    let flawed = |flaw| check_wrapper(move |io| Flawed(FuturesIo::new(io), flaw));
    let socket_with_no_fin = check_sockets(async || {
        let adopt = |socket| FuturesIo::new(smol::Async::new(socket).unwrap());
        let (near, far) = socket_pair();
        (adopt(near), adopt(far))
    });
    let results = smol::block_on(async {
        futures::join!(
            flawed(Flaw::SkipsFlush),
            flawed(Flaw::SendsNoFin),
            socket_with_no_fin,
            flawed(Flaw::LosesTheWriteWaker),
            flawed(Flaw::ClaimsAllSlices),
            check_clock(Stubborn(sansmux_smol::Clock::new(), None)),
        )
    });
    let rules = [
        "flushed bytes",
        "after a shutdown the peer",
        "after a shutdown the peer",
        "a write that waits",
        "flushed bytes",
        "the timer can be moved",
    ];
    for (result, rule) in <[Result<(), Nonconformance>; 6]>::from(results)
        .into_iter()
        .zip(rules)
    {
        let text = result.expect_err(rule).to_string();
        assert!(text.starts_with(rule), "{text}");
    }
}
