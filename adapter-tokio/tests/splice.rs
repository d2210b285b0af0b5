//! `splice` between a stream and a socket on loopback.

mod support;

use std::io::{self, ErrorKind};

use sansmux::{Connection, Stream, yamux::Config};
use sansmux_tokio::{Clock, splice, transport};
use support::{abort, assert_reset, listen, read_to_end, soon};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

/// The far ends of a running splice.
struct Ends {
    socket: TcpStream,
    stream: Stream,
    connection: Connection,
    splice: JoinHandle<io::Result<()>>,
}

async fn spliced() -> Ends {
    let (near, far) = tokio::io::duplex(64 << 10);
    let (connection, driver) = Connection::client(transport(far), Clock::new(), Config::default());
    tokio::spawn(driver);
    let (server, driver) = Connection::server(transport(near), Clock::new(), Config::default());
    tokio::spawn(driver);
    let mut stream = connection.open().await.unwrap();
    let (listener, address) = listen().await;
    let mut socket = TcpStream::connect(address).await.unwrap();
    let (accepted, _) = listener.accept().await.unwrap();
    let splice = tokio::spawn(splice(server.accept().await.unwrap().unwrap(), accepted));
    stream.send("!".into()).await.unwrap();
    assert_eq!(soon(socket.read_u8()).await.unwrap(), b'!');
    Ends {
        socket,
        stream,
        connection,
        splice,
    }
}

#[tokio::test]
async fn a_clean_end_delivers_what_the_socket_still_holds() {
    let mut ends = spliced().await;
    ends.socket.shutdown().await.unwrap();
    assert_eq!(soon(ends.stream.recv()).await.unwrap(), None);
    let answer = vec![7; 8 << 20];
    ends.stream.send(answer.clone().into()).await.unwrap();
    ends.stream.finish().unwrap();
    assert!(read_to_end(&mut ends.socket).await.unwrap() == answer);
    soon(ends.splice).await.unwrap().unwrap();
}

#[tokio::test]
async fn the_last_words_of_a_socket_precede_its_reset() {
    let mut ends = spliced().await;
    ends.socket.write_all(b"no").await.unwrap();
    abort(ends.socket);
    assert_eq!(soon(ends.stream.recv()).await.unwrap().unwrap(), "no");
    let error = soon(ends.stream.recv()).await.unwrap_err();
    assert_eq!(error.kind(), sansmux::ErrorKind::Reset);
}

#[tokio::test]
async fn a_socket_reset_passes_a_stream_that_has_no_credit() {
    let Ends {
        mut socket, stream, ..
    } = spliced().await;
    // The stream is never read, so this ends with its window and every buffer full.
    tokio::select! {
        _ = async { while socket.write_all(&[0; 64 << 10]).await.is_ok() {} } => panic!("a write failed"),
        () = soon(async {
            while stream.stats().queued_to_read < 256 << 10 {
                tokio::task::yield_now().await;
            }
        }) => {}
    }
    abort(socket);
    assert!(soon(stream.wait_reset()).await.is_some());
}

#[tokio::test]
async fn a_socket_reset_follows_its_half_close() {
    let mut ends = spliced().await;
    ends.socket.shutdown().await.unwrap();
    assert_eq!(soon(ends.stream.recv()).await.unwrap(), None);
    abort(ends.socket);
    soon(ends.splice).await.unwrap().unwrap_err();
    assert!(soon(ends.stream.wait_reset()).await.is_some());
}

#[tokio::test]
async fn a_stream_reset_passes_a_socket_that_is_not_read() {
    let mut ends = spliced().await;
    ends.socket.shutdown().await.unwrap();
    assert_eq!(soon(ends.stream.recv()).await.unwrap(), None);
    ends.stream.send(vec![0; 64 << 20].into()).await.unwrap();
    // Long enough for the buffers to fill; the outcome is the same if they have not.
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    ends.stream.reset();
    let error = soon(ends.splice).await.unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    assert_reset(&mut ends.socket).await;
}

#[tokio::test]
async fn a_stream_reset_follows_its_finish() {
    let mut ends = spliced().await;
    ends.stream.finish().unwrap();
    assert_eq!(read_to_end(&mut ends.socket).await.unwrap(), b"");
    ends.stream.reset();
    soon(ends.splice).await.unwrap().unwrap_err();
    soon(ends.socket.ready(tokio::io::Interest::ERROR))
        .await
        .unwrap();
    ends.socket.write_all(b"late").await.unwrap_err();
}

#[tokio::test]
async fn a_lost_connection_resets_the_socket() {
    let mut ends = spliced().await;
    ends.connection.abort();
    assert_reset(&mut ends.socket).await;
}

#[tokio::test]
async fn a_dropped_splice_resets_a_socket_that_it_has_half_closed() {
    let mut ends = spliced().await;
    ends.stream.finish().unwrap();
    assert_eq!(read_to_end(&mut ends.socket).await.unwrap(), b"");
    ends.splice.abort();
    soon(ends.splice).await.unwrap_err();
    soon(ends.socket.ready(tokio::io::Interest::ERROR))
        .await
        .unwrap();
    soon(ends.stream.recv()).await.unwrap_err();
}

#[tokio::test]
async fn a_dropped_splice_resets_both() {
    let mut ends = spliced().await;
    ends.splice.abort();
    assert_reset(&mut ends.socket).await;
    soon(ends.stream.recv()).await.unwrap_err();
}
