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
/// How often [`wait_write_closed`] looks at a socket that is writable.
const RESET_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Sets `SO_LINGER`. Tests put the behaviour of another system in its place.
type SetLinger = fn(&TcpStream, Option<Duration>) -> io::Result<()>;

/// Copies between a stream and a TCP socket until both directions have ended.
///
/// A half-close of either becomes a half-close of the other. A failure of either resets the other,
/// also while a write is blocked or after one direction has ended; as in TCP, bytes that are held up
/// then are lost. An idle splice holds no buffer.
///
/// It sets the socket's `TCP_NODELAY` and `SO_LINGER`. On Windows it needs the runtime's timer, and
/// takes up to a second to find the reset of a socket that it neither reads nor writes.
///
/// # Errors
/// The first failure. One of the stream holds a [`sansmux::Error`].
///
/// # Cancel safety
/// Cancelling drops the stream and, after the first poll, resets the socket. So does the death of the
/// process until the socket has been given the stream's last byte, so a cut-off transfer never looks whole.
pub async fn splice(stream: Stream, socket: TcpStream) -> io::Result<()> {
    let set_linger: SetLinger = |socket, time| SockRef::from(socket).set_linger(time);
    splice_with(stream, socket, set_linger).await
}

async fn splice_with(
    stream: Stream,
    mut socket: TcpStream,
    set_linger: SetLinger,
) -> io::Result<()> {
    let (reader, writer) = socket.split();
    let socket = reader.as_ref();
    let guard = ResetOnClose::new(socket, set_linger)?;
    socket.set_nodelay(true)?;

    let reset = stream.wait_reset();
    let (send, mut recv) = stream.into_split();
    let mut send = Compat::new(send);
    let mut socket_ended = false;
    let copy = async {
        let upload = async {
            copy_to_stream(socket, &mut send).await?;
            socket_ended = true;
            send.shutdown().await
        };
        tokio::try_join!(upload, copy_to_socket(&mut recv, writer, &guard))
    };
    // The copy comes first, so that bytes which precede a failure are passed on if they can be.
    let failure = tokio::select! {
        biased;
        copied = copy => copied.err(),
        Some(error) = reset => Some(error.into()),
        error = socket_failure(socket) => Some(error),
    };
    let Some(failure) = failure else {
        guard.disarm();
        return Ok(());
    };
    // Dropping an unfinished half resets it behind its bytes, which must not wait for credit.
    let stats = send.stats();
    if socket_ended || stats.queued_to_send > stats.send_credit {
        send.reset();
    }
    Err(failure)
}

/// Makes closing the socket reset it, by a linger time of zero, unless it is disarmed.
struct ResetOnClose<'a> {
    socket: &'a TcpStream,
    set_linger: SetLinger,
    is_armed: bool,
}

impl<'a> ResetOnClose<'a> {
    fn new(socket: &'a TcpStream, set_linger: SetLinger) -> io::Result<Self> {
        set_linger(socket, Some(Duration::ZERO))?;
        Ok(Self {
            socket,
            set_linger,
            is_armed: true,
        })
    }

    /// macOS refuses options once both directions are shut, so this has to precede our own shutdown.
    /// After it, only the drop of this guard causes a reset, and the death of the process does not.
    fn restore_linger(&self) -> io::Result<()> {
        (self.set_linger)(self.socket, None)
    }

    fn disarm(mut self) {
        self.is_armed = false;
    }
}

impl Drop for ResetOnClose<'_> {
    fn drop(&mut self) {
        if self.is_armed {
            // Where this fails, the socket is reset already or has ended in both directions.
            let _ = (self.set_linger)(self.socket, Some(Duration::ZERO));
        }
    }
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

async fn copy_to_socket(
    recv: &mut RecvHalf,
    mut socket: WriteHalf<'_>,
    guard: &ResetOnClose<'_>,
) -> io::Result<()> {
    while let Some(piece) = recv.recv().await? {
        socket.write_all(&piece).await?;
    }
    guard.restore_linger()?;
    socket.shutdown().await
}

/// Finds a reset while nothing reads or writes the socket.
async fn socket_failure(socket: &TcpStream) -> io::Error {
    let signalled = if cfg!(windows) {
        wait_write_closed(socket).await
    } else {
        socket.ready(Interest::ERROR).await.map(drop)
    };
    match signalled.and_then(|()| socket.take_error()) {
        Ok(Some(error)) | Err(error) => error,
        Ok(None) => io::ErrorKind::ConnectionReset.into(),
    }
}

/// On Windows, mio reports a reset (`AFD_POLL_ABORT`) as write-closed and not as an error, and a half-close
/// as neither. tokio cannot wait for write-closed alone, so a writable socket is polled.
async fn wait_write_closed(socket: &TcpStream) -> io::Result<()> {
    while !socket.ready(Interest::WRITABLE).await?.is_write_closed() {
        tokio::time::sleep(RESET_CHECK_INTERVAL).await;
    }
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
