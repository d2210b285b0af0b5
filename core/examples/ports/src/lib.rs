//! Runs a connection on compio, where the kernel owns each buffer until its operation completes.

use std::time::{Duration, Instant};
use std::{future::poll_fn, io, pin::pin};

use compio::buf::{BufResult, IoVectoredBuf};
use compio::io::{AsyncRead, AsyncWrite};
use compio::{net::TcpStream, time::timeout};
use futures::{FutureExt, future::Fuse, select_biased};
use sansmux::bytes::{Buf, BytesMut};
use sansmux::{Action, Batch, Error, Machine, Port, Time};

const BLOCK: usize = 64 * 1024;

/// A batch is owned and its bytes stay in place, so the kernel can write straight from it.
struct Lent(Batch);

impl IoVectoredBuf for Lent {
    fn iter_slice(&self) -> impl Iterator<Item = &[u8]> {
        self.0.slices()
    }
}

/// Runs the connection to its outcome. Returning cancels what the kernel still has.
pub async fn run(mut port: Port, socket: TcpStream) -> Result<(), Error> {
    let origin = Instant::now();
    let now = || Time::ZERO + origin.elapsed();
    let read = async |mut port: Port, mut socket: &TcpStream| {
        let mut block = BytesMut::new();
        loop {
            block.clear();
            block.reserve(BLOCK);
            let BufResult(result, filled) = socket.read(block).await;
            let bytes = filled.freeze();
            match result {
                Ok(0) => return port.receive_eof(),
                Ok(_) => port.receive_shared(now(), bytes.clone(), BLOCK),
                Err(error) => return port.read_failed(error.into()),
            }
            // The block is ours again unless a stream has kept a slice of it.
            block = bytes.try_into_mut().unwrap_or_default();
        }
    };
    let perform = async |action, mut port: Port, mut socket: &TcpStream| {
        let done = match action {
            Action::NeedWrite(batch) => match socket.write_vectored(Lent(batch)).await {
                BufResult(Ok(0), _) => Err(io::ErrorKind::WriteZero.into()),
                BufResult(written, Lent(mut batch)) => written.map(|count| {
                    batch.advance(count);
                    port.write_done(now(), batch);
                }),
            },
            Action::NeedFlush => return port.flush_done(now()),
            Action::NeedShutdown => socket.shutdown().await.map(|()| port.shutdown_done(now())),
        };
        done.unwrap_or_else(|error| port.write_failed(error.into()));
    };
    // These two outlive each `select`: a cancelled operation would take its bytes with it.
    let mut reading = pin!(read(port.clone(), &socket).fuse());
    let mut writing = pin!(Fuse::terminated());
    loop {
        if let Some(action) = port.poll_action(now()) {
            writing.set(perform(action, port.clone(), &socket).fuse());
        }
        if let Some(outcome) = port.outcome() {
            return outcome;
        }
        let deadline = port.deadline().unwrap_or(now() + Duration::from_secs(3600));
        let needed = poll_fn(|cx| port.poll_needed(cx));
        select_biased! {
            () = writing => {}
            () = reading => {}
            _ = timeout(deadline.duration_since(now()), needed).fuse() => {}
        }
        if deadline <= now() {
            port.tick(now());
        }
    }
}
