//! Listening and dialing.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::log;
use crate::stop::Stop;

const BACKLOG: i32 = 4096;
pub const DIAL_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(500);

/// Binds `address`, and says what for.
pub async fn listen(address: &str, purpose: &str) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
    })?;
    // The default queue is too short for a burst of connections.
    socket2::SockRef::from(&listener).listen(BACKLOG)?;
    let bound = listener.local_addr()?;
    log(format_args!("{purpose}: listening on {bound}"));
    if !bound.ip().is_loopback() {
        log(format_args!(
            "warning: {bound} is open to other hosts, with no encryption or authentication"
        ));
    }
    Ok(listener)
}

/// Runs `handle` for each connection until the stop, and then waits for those that are running.
/// The result says if all of those succeeded.
pub async fn accept_until<F: Future<Output = bool> + Send + 'static>(
    stop: &Stop,
    listener: TcpListener,
    handle: impl Fn(TcpStream, SocketAddr) -> F,
) -> bool {
    let mut running = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = stop.requested() => break,
            Some(_) = running.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((socket, from)) => drop(running.spawn(handle(socket, from))),
                // Such as too many open files, which passes as connections end.
                Err(error) => {
                    log(format_args!("cannot accept a connection: {error}"));
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    !running.join_all().await.contains(&false)
}

pub async fn dial(address: &str) -> io::Result<TcpStream> {
    timeout(DIAL_TIMEOUT, TcpStream::connect(address)).await?
}

/// The outcome of a drain.
pub fn drained(is_whole: bool) -> io::Result<()> {
    let broken = || io::Error::other("stopped, but a connection failed during the drain");
    is_whole.then_some(()).ok_or_else(broken)
}
