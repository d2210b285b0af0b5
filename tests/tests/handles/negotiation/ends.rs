//! Small helpers for the ends of a negotiation.

use std::future::poll_fn;
use std::io::IoSlice;

use sansmux::{Stream, Transport};
use sansmux_tests::handle_wire::{HandleWire, Incoming};
use sansmux_tests::harness::{Halves, HandlePair};

/// A new stream, unsplit: the client's end and the server's.
pub async fn streams<W: HandleWire>(pair: &HandlePair<W>) -> (Stream, Stream) {
    let (near, far) = pair.stream().await;
    (unsplit(near).await, unsplit(far).await)
}

pub async fn unsplit(halves: Halves) -> Stream {
    let rx = match halves.rx {
        Incoming::Awaited(response) => response.await.unwrap().into_body(),
        Incoming::Here(half) => half,
    };
    Stream::from_halves(halves.tx, rx)
}

/// The bytes up to the stream's end or failure.
pub async fn drain(stream: &mut Stream) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Ok(Some(piece)) = stream.recv().await {
        bytes.extend_from_slice(&piece);
    }
    bytes
}

pub async fn write(transport: &mut impl Transport, mut bytes: &[u8]) -> std::io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[poll_fn(|cx| transport.poll_write(cx, &[IoSlice::new(bytes)])).await?..];
    }
    Ok(())
}

pub async fn say(transport: &mut impl Transport, bytes: &[u8]) -> std::io::Result<()> {
    write(transport, bytes).await?;
    poll_fn(|cx| transport.poll_flush(cx)).await
}

pub async fn shut_down(transport: &mut impl Transport) {
    poll_fn(|cx| transport.poll_shutdown(cx)).await.unwrap();
}

pub async fn read_to_end(transport: &mut impl Transport) -> std::io::Result<Vec<u8>> {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 5]);
    loop {
        match poll_fn(|cx| transport.poll_read(cx, &mut buffer)).await? {
            0 => return Ok(bytes),
            len => bytes.extend_from_slice(&buffer[..len]),
        }
    }
}
