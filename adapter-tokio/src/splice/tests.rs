//! What `splice` does for macOS and Windows, as far as Linux can stand in for them.

use sansmux::{Connection, yamux::Config};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::*;
use crate::{Clock, transport};

async fn socket_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let near = TcpStream::connect(address).await.unwrap();
    (near, listener.accept().await.unwrap().0)
}

/// Fails with `EINVAL` once both directions are shut, as macOS does.
fn set_linger_as_on_macos(socket: &TcpStream, time: Option<Duration>) -> io::Result<()> {
    let socket = SockRef::from(socket);
    let is_write_shut = socket
        .send(&[])
        .is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    let is_read_shut = matches!(socket.peek(&mut [std::mem::MaybeUninit::uninit()]), Ok(0));
    if is_write_shut && is_read_shut {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    socket.set_linger(time)
}

#[tokio::test]
async fn all_arrives_where_options_fail_once_both_directions_are_shut() {
    const LENGTH: usize = 1_000_000;
    for socket_ends_first in [true, false] {
        let (near, far) = tokio::io::duplex(64 << 10);
        let (client, driver) = Connection::client(transport(near), Clock::new(), Config::default());
        tokio::spawn(driver);
        let (server, driver) = Connection::server(transport(far), Clock::new(), Config::default());
        tokio::spawn(driver);
        let mut stream = client.open().await.unwrap();
        let accepted = server.accept().await.unwrap().unwrap();
        let (mut reader, spliced) = socket_pair().await;
        let splice = tokio::spawn(splice_with(accepted, spliced, set_linger_as_on_macos));

        if socket_ends_first {
            reader.shutdown().await.unwrap();
            assert_eq!(stream.recv().await.unwrap(), None);
        }
        stream.send(vec![7; LENGTH].into()).await.unwrap();
        stream.finish().unwrap();
        let mut received = Vec::new();
        reader.read_to_end(&mut received).await.unwrap();
        assert_eq!(received.len(), LENGTH);
        drop(reader);
        splice.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn write_closed_tells_a_reset_from_a_half_close() {
    for is_full in [false, true] {
        let (mut peer, socket) = socket_pair().await;
        socket.writable().await.unwrap();
        while is_full && socket.try_write(&[0; 64 << 10]).is_ok() {}
        let mut closed = std::pin::pin!(wait_write_closed(&socket));
        peer.shutdown().await.unwrap();
        let early = timeout(RESET_CHECK_INTERVAL * 3 / 2, &mut closed).await;
        assert!(early.is_err(), "a half-close was taken for a reset");

        SockRef::from(&peer)
            .set_linger(Some(Duration::ZERO))
            .unwrap();
        drop(peer);
        let found = timeout(Duration::from_secs(50), closed).await;
        found.expect("the reset is found").unwrap();
    }
}
