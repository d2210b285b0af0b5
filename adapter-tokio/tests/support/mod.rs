//! Sockets on loopback.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};

/// Turns a hang into a failure. It is shorter than the `stall_timeout` that would end some hangs.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    let limited = tokio::time::timeout(Duration::from_secs(50), future);
    limited.await.expect("it hangs")
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub fn abort(socket: TcpStream) {
    let options = socket2::SockRef::from(&socket);
    options.set_linger(Some(Duration::ZERO)).unwrap();
}

pub async fn read_to_end(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    soon(socket.read_to_end(&mut bytes)).await?;
    Ok(bytes)
}

pub async fn assert_reset(socket: &mut TcpStream) {
    let ending = read_to_end(socket).await.map(|bytes| bytes.len());
    assert_eq!(ending.unwrap_err().kind(), ErrorKind::ConnectionReset);
}
