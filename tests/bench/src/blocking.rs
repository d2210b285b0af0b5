//! One bulk stream between two threads, with no runtime.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use sansmux::blocking::Blocking;
use sansmux::{RecvHalf, SendHalf, http2, yamux};

use crate::contestants::Kind;
use crate::pattern::{MAX_BLOCK, Pattern};
use crate::socket;

/// Megabytes a second through `Write` and `Read`, and as `Bytes`. A socket has only the first way, and runs it twice.
pub fn measure(kind: Kind, duration: Duration) -> Result<Vec<f64>> {
    [true, false]
        .into_iter()
        .map(|is_copied| once(kind, duration, is_copied))
        .collect()
}

fn once(kind: Kind, duration: Duration, is_copied: bool) -> Result<f64> {
    let (mut near, mut far) = socket::pair()?;
    match kind {
        Kind::RawTcp => {
            let mut buffer = vec![0; MAX_BLOCK];
            let finisher = near.try_clone()?;
            transfer(
                duration,
                |pattern| match pattern {
                    Some(pattern) => Ok(near.write_all(pattern.next_slice(MAX_BLOCK))?),
                    None => Ok(finisher.shutdown(Shutdown::Write)?),
                },
                |pattern| read(&mut far, &mut buffer, pattern),
            )
        }
        Kind::SansmuxYamux => {
            let client = Blocking::client(near, yamux::Config::default())?;
            let server = Blocking::server(far, yamux::Config::default())?;
            let (mut send, _answer) = client.open()?.into_split();
            send.flush()?;
            let (_answering, recv) = server.accept()?.context("no stream came")?.into_split();
            between_halves(send, recv, duration, is_copied)
        }
        Kind::SansmuxHttp2 => {
            let client = Blocking::http2_client(near, http2::Config::default())?;
            let server = Blocking::http2_server(far, http2::Config::default())?;
            let (send, _response) =
                client.open(http::Request::post("http://localhost/").body(())?)?;
            let (request, _responder) = server.accept()?.context("no request came")?;
            between_halves(send, request.into_body(), duration, is_copied)
        }
        _ => bail!("this contestant has no blocking streams"),
    }
}

fn between_halves(
    mut send: Blocking<SendHalf>,
    mut recv: Blocking<RecvHalf>,
    duration: Duration,
    is_copied: bool,
) -> Result<f64> {
    let mut buffer = vec![0; MAX_BLOCK];
    transfer(
        duration,
        |pattern| match pattern {
            Some(pattern) if is_copied => Ok(send.write_all(pattern.next_slice(MAX_BLOCK))?),
            Some(pattern) => Ok(send.send(pattern.next_bytes(MAX_BLOCK))?),
            None => Ok(send.finish()?),
        },
        |pattern| {
            if is_copied {
                return read(&mut recv, &mut buffer, pattern);
            }
            let piece = recv.recv()?.unwrap_or_default();
            pattern.verify(&piece).map(|()| piece.len())
        },
    )
}

fn read(from: &mut impl Read, buffer: &mut [u8], pattern: &mut Pattern) -> Result<usize> {
    let len = from.read(buffer)?;
    pattern.verify(&buffer[..len]).map(|()| len)
}

/// `send` writes one block, or the end for `None`. `receive` verifies a piece, and gives its length.
fn transfer(
    duration: Duration,
    mut send: impl FnMut(Option<&mut Pattern>) -> Result<()> + Send,
    mut receive: impl FnMut(&mut Pattern) -> Result<usize>,
) -> Result<f64> {
    let (mut sending, mut expected) = (Pattern::of_stream(0), Pattern::of_stream(0));
    let start = Instant::now();
    thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let mut sent = 0;
            while start.elapsed() < duration {
                send(Some(&mut sending))?;
                sent += MAX_BLOCK;
            }
            send(None).map(|()| sent)
        });
        let mut received = 0;
        while let len @ 1.. = receive(&mut expected)? {
            received += len;
        }
        let rate = received as f64 / start.elapsed().as_secs_f64() / 1e6;
        let sent = sender.join().expect("the sender does not panic")?;
        ensure!(sent == received, "{received} of {sent} bytes arrived");
        Ok(rate)
    })
}
