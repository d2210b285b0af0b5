use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::pin;
use std::task::Poll;
use std::{format, vec};

use super::watchdog::watch;
use super::{CheckResult, Io, Nonconformance, check, ensure};
use crate::Transport;
use crate::testing::Pattern;

/// More than the buffers of a loopback socket hold at first.
const SATURATING: usize = 8 * 1024 * 1024;

/// Checks an adapter that makes a [`Transport`] of any I/O object. `wrap` is given an [`Io`] for each end.
///
/// # Errors
/// The first rule that the transport breaks.
pub async fn check_wrapper<T: Transport>(
    mut wrap: impl FnMut(Io) -> T,
) -> Result<(), Nonconformance> {
    let connect = async || {
        let (near, far) = Io::pair();
        (wrap(near), wrap(far))
    };
    check_all(connect, SATURATING / 32).await
}

/// Checks a [`Transport`] over real I/O. `connect` gives the two ends of a new connection.
///
/// # Errors
/// The first rule that the transport breaks.
pub async fn check_sockets<T: Transport>(
    connect: impl AsyncFnMut() -> (T, T),
) -> Result<(), Nonconformance> {
    check_all(connect, SATURATING).await
}

async fn check_all<T: Transport>(
    mut connect: impl AsyncFnMut() -> (T, T),
    bulk: usize,
) -> Result<(), Nonconformance> {
    let (near, far) = connect().await;
    let near = RefCell::new(near);
    let far = RefCell::new(far);
    // Each end has a waker of its own, so that one end's wake-up cannot stand in for the other's.
    let transfer = |from, to, len| both(watch(receive(to, len)), watch(send(from, len)));
    check("flushed bytes reach the peer with no further call", async {
        transfer(&near, &far, 5).await?;
        transfer(&far, &near, 1).await
    })
    .await?;
    check(
        "a write that waits for room is woken",
        transfer(&near, &far, bulk),
    )
    .await?;
    let duplex = |end| watch(both(receive(end, bulk), send(end, bulk)));
    let saturated = both(duplex(&near), duplex(&far));
    check("a read and a write can be in progress together", saturated).await?;
    if !near.borrow().has_half_close() {
        return check("a shutdown completes", shut_down(&near)).await;
    }
    let ended = both(expect_end(&far), shut_down(&near));
    check("after a shutdown the peer reads the end of input", ended).await?;
    check(
        "reading goes on after a shutdown, unless has_half_close is false",
        transfer(&far, &near, 5),
    )
    .await?;

    let (near, far) = connect().await;
    let far = RefCell::new(far);
    let dropped = both(
        async {
            ensure(
                !matches!(read(&far, &mut [0]).await, Ok(1..)),
                "a byte came that was never sent",
            )
        },
        async {
            drop(near);
            Ok(())
        },
    );
    check("dropping a transport ends the peer's input", dropped).await
}

/// Writes in three slices at a time, and flushes once.
async fn send(transport: &RefCell<impl Transport>, len: usize) -> CheckResult {
    let bytes = Pattern::new(len as u64).bytes(0, len);
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        let offered = &rest[..rest.len().min(100_000)];
        let slices: vec::Vec<_> = offered
            .chunks(offered.len().div_ceil(3))
            .map(IoSlice::new)
            .collect();
        let count = poll_fn(|cx| transport.borrow_mut().poll_write(cx, &slices))
            .await
            .map_err(failed("write"))?;
        ensure(
            (1..=offered.len()).contains(&count),
            "a write took no bytes, or more than it was given",
        )?;
        rest = &rest[count..];
    }
    poll_fn(|cx| transport.borrow_mut().poll_flush(cx))
        .await
        .map_err(failed("flush"))
}

async fn receive(transport: &RefCell<impl Transport>, len: usize) -> CheckResult {
    let mut buffer = vec![0; 50_000];
    let mut offset = 0;
    while offset < len {
        // A small buffer now and then finds a transport that forgets what did not fit.
        let room = if offset % 7 == 0 { 3 } else { buffer.len() };
        let count = read(transport, &mut buffer[..room])
            .await
            .map_err(failed("read"))?;
        ensure(
            (1..=room.min(len - offset)).contains(&count),
            "the input ended early, or had too many bytes",
        )?;
        ensure(
            Pattern::new(len as u64).matches(offset as u64, &buffer[..count]),
            "other bytes came than were written",
        )?;
        offset += count;
    }
    Ok(())
}

async fn expect_end(transport: &RefCell<impl Transport>) -> CheckResult {
    let count = read(transport, &mut [0]).await.map_err(failed("read"))?;
    ensure(count == 0, "a byte came that was never sent")
}

async fn shut_down(transport: &RefCell<impl Transport>) -> CheckResult {
    poll_fn(|cx| transport.borrow_mut().poll_shutdown(cx))
        .await
        .map_err(failed("shutdown"))
}

async fn read(transport: &RefCell<impl Transport>, buffer: &mut [u8]) -> io::Result<usize> {
    poll_fn(|cx| transport.borrow_mut().poll_read(cx, buffer)).await
}

fn failed(call: &str) -> impl FnOnce(io::Error) -> std::string::String {
    move |error| format!("a {call} failed: {error}")
}

/// `first` is polled first, so that a reader there already waits when its bytes are sent.
async fn both(
    first: impl Future<Output = CheckResult>,
    second: impl Future<Output = CheckResult>,
) -> CheckResult {
    let mut first = pin!(first);
    let mut second = pin!(second);
    let mut done = [false; 2];
    poll_fn(|cx| {
        done[0] = done[0] || first.as_mut().poll(cx)?.is_ready();
        done[1] = done[1] || second.as_mut().poll(cx)?.is_ready();
        if done == [true; 2] {
            Poll::Ready(Ok(()))
        } else {
            Poll::Pending
        }
    })
    .await
}
