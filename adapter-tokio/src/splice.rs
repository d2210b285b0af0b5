use std::io;
use std::time::Duration;

use sansmux::bytes::Bytes;
use sansmux::{RecvHalf, SendHalf, Stream};
use socket2::SockRef;
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::net::tcp::WriteHalf;

use crate::Compat;

const READ_SIZE: usize = 64 << 10;

/// Copies between a stream and a TCP socket until both directions have ended.
///
/// A half-close of either becomes a half-close of the other. A failure of either resets the other,
/// also while a write is blocked or after one direction has ended; as in TCP, bytes that are held up
/// then are lost. An idle splice holds no buffer.
///
/// It sets the socket's `TCP_NODELAY` and `SO_LINGER`.
///
/// # Errors
/// The first failure. One of the stream holds a [`sansmux::Error`].
///
/// # Cancel safety
/// Cancelling drops the stream and, after the first poll, resets the socket. So does the death of the
/// process, so a cut-off transfer never looks whole.
pub async fn splice(stream: Stream, mut socket: TcpStream) -> io::Result<()> {
    // With a linger time of zero, closing the socket resets it, whatever closes it.
    SockRef::from(&socket).set_linger(Some(Duration::ZERO))?;
    socket.set_nodelay(true)?;

    let reset = stream.wait_reset();
    let (send, mut recv) = stream.into_split();
    let mut send = Compat::new(send);
    let (reader, writer) = socket.split();
    let mut socket_ended = false;
    let copy = async {
        let upload = async {
            copy_to_stream(reader.as_ref(), &mut send).await?;
            socket_ended = true;
            send.shutdown().await
        };
        tokio::try_join!(upload, copy_to_socket(&mut recv, writer))
    };
    // The copy comes first, so that bytes which precede a failure are passed on if they can be.
    let failure = tokio::select! {
        biased;
        copied = copy => copied.err(),
        Some(error) = reset => Some(error.into()),
        error = socket_failure(reader.as_ref()) => Some(error),
    };
    let Some(failure) = failure else {
        return SockRef::from(&socket).set_linger(None);
    };
    // Dropping an unfinished half resets it behind its bytes, which must not wait for credit.
    let stats = send.stats();
    if socket_ended || stats.queued_to_send > stats.send_credit {
        send.reset();
    }
    Err(failure)
}

async fn copy_to_stream(socket: &TcpStream, send: &mut SendHalf) -> io::Result<()> {
    loop {
        socket.readable().await?;
        match read_ready(socket) {
            Ok(piece) if piece.is_empty() => return Ok(()),
            Ok(piece) => send.send(piece).await?,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
}

fn read_ready(socket: &TcpStream) -> io::Result<Bytes> {
    let mut piece = Vec::with_capacity(READ_SIZE);
    socket.try_read_buf(&mut piece)?;
    // Watermarks count bytes, not capacity, so a short piece gives the rest back.
    Ok(piece.into_boxed_slice().into())
}

async fn copy_to_socket(recv: &mut RecvHalf, mut socket: WriteHalf<'_>) -> io::Result<()> {
    while let Some(piece) = recv.recv().await? {
        socket.write_all(&piece).await?;
    }
    socket.shutdown().await
}

/// Finds a reset while nothing reads or writes the socket.
async fn socket_failure(socket: &TcpStream) -> io::Error {
    let pending = (socket.ready(Interest::ERROR).await).and_then(|_| socket.take_error());
    match pending {
        Ok(Some(error)) | Err(error) => error,
        Ok(None) => io::ErrorKind::ConnectionReset.into(),
    }
}
