//! yamux over a WebSocket, which has messages in place of bytes and no half-close: `cargo run --example websocket`.

use std::io::{self, IoSlice};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use sansmux::{Budget, Connection, Transport, bytes::Bytes, yamux::Config};
use sansmux_tokio::Clock;
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::{WebSocketStream, accept_async, client_async, tungstenite::Message};

/// The socket, and what is left of its latest message.
pub(crate) struct WebSocket(WebSocketStream<TcpStream>, Bytes);

impl Transport for WebSocket {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        while self.1.is_empty() {
            let message = ready!(self.0.poll_next_unpin(cx)).transpose();
            match message.map_err(io::Error::other)? {
                Some(Message::Binary(bytes)) => self.1 = bytes,
                Some(Message::Text(_)) => return Poll::Ready(Err(io::Error::other("text came"))),
                Some(Message::Close(_)) | None => return Poll::Ready(Ok(0)),
                Some(_) => {}
            }
        }
        let count = buffer.len().min(self.1.len());
        buffer[..count].copy_from_slice(&self.1.split_to(count));
        Poll::Ready(Ok(count))
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, data: &[IoSlice]) -> Poll<io::Result<usize>> {
        ready!(self.0.poll_ready_unpin(cx)).map_err(io::Error::other)?;
        let sent = self.0.start_send_unpin(Message::binary(data[0].to_vec()));
        Poll::Ready(sent.map(|()| data[0].len()).map_err(io::Error::other))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush_unpin(cx).map_err(io::Error::other)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_close_unpin(cx).map_err(io::Error::other)
    }

    fn has_half_close(&self) -> bool {
        false
    }
}

pub(crate) async fn connect() -> io::Result<(WebSocket, WebSocket)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let dialed = TcpStream::connect(listener.local_addr()?).await?;
    let (accepted, _) = listener.accept().await?;
    dialed.set_nodelay(true)?;
    accepted.set_nodelay(true)?;
    let request = client_async("ws://localhost/", dialed);
    let ((near, _), far) =
        tokio::try_join!(request, accept_async(accepted)).map_err(io::Error::other)?;
    Ok((WebSocket(near, Bytes::new()), WebSocket(far, Bytes::new())))
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn main() -> io::Result<()> {
    let (near, far) = connect().await?;
    let (client, driver) = Connection::client(near, Clock::new(), Config::default());
    tokio::spawn(driver);
    let config = Config::default().untrusted(&Budget::new(64 << 20))?;
    let (server, driver) = Connection::server(far, Clock::new(), config);
    tokio::spawn(driver);

    let mut outbound = client.open().await?;
    outbound.send("hello".into()).await?;
    outbound.finish()?;
    let mut inbound = server.accept().await?.expect("a stream");
    let question = inbound.recv_to_end(1024).await?;
    inbound.send(question).await?;
    inbound.finish()?;
    assert_eq!(outbound.recv_to_end(1024).await?, "hello");

    tokio::try_join!(client.close(Duration::from_secs(5)), server.closed())?;
    println!("echoed over a WebSocket, and both ends closed with nothing cut off");
    Ok(())
}
