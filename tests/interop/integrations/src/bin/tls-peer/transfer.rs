//! Large transfers into a full socket, and a graceful close behind one.
//!
//! Both ends share a thread, so none reads while the other writes, and the small socket buffers fill.

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use http::{Request, Response};
use integrations::{BoxError, pattern};
use sansmux::http::{Client, Server};
use sansmux::{Connection, Error, Stream, http2, yamux};
use smol::future::try_zip;
use socket2::{Domain, Socket, Type};

use crate::library::{Identity, Library};
use crate::watched::{Seen, Watched};

const LARGE: usize = 4_000_000;
const SOCKET_BUFFER: usize = 8 << 10;
const WINDOW: u32 = 16 << 20;
const NEVER: Duration = Duration::from_secs(3600);

/// No ping of keep-alive or of window growth pushes stuck bytes out, and no timer ends a close.
macro_rules! quiet {
    ($config:ty) => {
        (<$config>::default().no_keep_alive())
            .stream_window(WINDOW, WINDOW)?
            .linger(NEVER)?
    };
}

pub async fn run(wire: &str, libraries: [Library; 2], client_closes: bool) -> Result<(), BoxError> {
    let identity = Identity::new(if wire == "http2" { b"h2" } else { b"yamux" })?;
    let (dialed, accepted) = small_sockets()?;
    let ((near, near_clock), (far, far_clock)) = try_zip(
        libraries[0].connect(dialed, &identity),
        libraries[1].accept(accepted, &identity),
    )
    .await?;
    let seen = [Seen::default(), Seen::default()];
    let (near, far) = (Watched(near, &seen[0]), Watched(far, &seen[1]));
    match wire {
        "yamux" => {
            let (client, near) = Connection::client(near, near_clock, quiet!(yamux::Config));
            let (server, far) = Connection::server(far, far_clock, quiet!(yamux::Config));
            let work = over_yamux(&client, &server, client_closes);
            try_zip(work, try_zip(near, far)).await?;
        }
        "http2" => {
            let (client, near) = Client::new(near, near_clock, quiet!(http2::Config));
            let (server, far) = Server::new(far, far_clock, quiet!(http2::Config));
            let work = over_http2(&client, &server, client_closes);
            try_zip(work, try_zip(near, far)).await?;
        }
        _ => return Err(format!("there is no wire {wire}").into()),
    }
    assert!(seen.iter().all(Seen::is_everything), "{seen:?}");
    Ok(())
}

async fn over_yamux(
    client: &Connection,
    server: &Connection,
    client_closes: bool,
) -> Result<(), Error> {
    let outbound = client.open().await?;
    let inbound = server.accept().await?.expect("a stream");
    if client_closes {
        exchange(outbound, inbound, client.close(NEVER)).await
    } else {
        exchange(inbound, outbound, server.close(NEVER)).await
    }
}

async fn over_http2(client: &Client, server: &Server, client_closes: bool) -> Result<(), Error> {
    let request = Request::post("https://127.0.0.1/").body(());
    let (upload, response) = client.open(request.expect("a valid head")).await?;
    let (request, responder) = server.accept().await?.expect("a request");
    let inbound = Stream::from_halves(responder.respond(Response::new(()))?, request.into_body());
    let outbound = Stream::from_halves(upload, response.await?.into_body());
    if client_closes {
        exchange(outbound, inbound, client.close(NEVER)).await
    } else {
        exchange(inbound, outbound, server.close(NEVER)).await
    }
}

async fn exchange(
    mut closer: Stream,
    mut other: Stream,
    close: impl Future<Output = Result<(), Error>>,
) -> Result<(), Error> {
    // Nothing follows these, not even a finish, so only the driver's own flush brings their last bytes.
    for length in [LARGE, 200_000, 60_000] {
        deliver(&mut closer, &mut other, length).await?;
        deliver(&mut other, &mut closer, length).await?;
    }
    other.finish()?;
    assert_eq!(closer.recv().await?, None);
    closer.send(pattern(LARGE)).await?;
    closer.finish()?;
    drop(closer);
    let read_all = async move { other.recv_to_end(LARGE).await };
    let ((), received) = try_zip(close, read_all).await?;
    assert!(received == pattern(LARGE));
    Ok(())
}

async fn deliver(from: &mut Stream, to: &mut Stream, length: usize) -> Result<(), Error> {
    from.send(pattern(length)).await?;
    assert!(to.recv_exact(length).await? == pattern(length));
    Ok(())
}

/// The sizes are set before the connection is made, since TCP takes no window back.
fn small_sockets() -> std::io::Result<(TcpStream, TcpStream)> {
    let small = || {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_send_buffer_size(SOCKET_BUFFER)?;
        socket.set_recv_buffer_size(SOCKET_BUFFER)?;
        std::io::Result::Ok(socket)
    };
    let (listener, dialed) = (small()?, small()?);
    listener.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())?;
    listener.listen(1)?;
    dialed.connect(&listener.local_addr()?)?;
    Ok((dialed.into(), listener.accept()?.0.into()))
}
