//! Requests and responses over one connection, on any runtime.
//!
//! The application brings a [`Transport`] and a [`Clock`] from its adapter, and spawns the futures
//! that it is handed. This library never names a runtime, and its futures are `Send` if their parts are.
//!
//! Each call has a stream. The request is all that the client sends on it; the response is a status
//! byte and then the rest. A reset cancels the call.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;
use std::{error, fmt};

use sansmux::bytes::Bytes;
use sansmux::yamux::Config;
use sansmux::{Clock, Connection, Driver, Stream, Transport};

#[cfg(test)]
mod tests;

/// The most bytes that a request or a response may have.
pub const MAX_MESSAGE: usize = 1 << 20;

const ANSWERED: &[u8] = &[0];
const REJECTED: &[u8] = &[1];

/// Why a call has no response.
#[derive(Debug)]
pub enum CallError {
    /// The handler turned the request down, with this reason.
    Rejected(String),
    /// The response has no known status.
    Malformed,
    /// The call's time ran out.
    TimedOut,
    /// The stream or the connection failed.
    Stream(sansmux::Error),
}

impl From<sansmux::Error> for CallError {
    fn from(error: sansmux::Error) -> Self {
        Self::Stream(error)
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(reason) => write!(f, "the request was rejected: {reason}"),
            Self::Malformed => f.write_str("the response has no known status"),
            Self::TimedOut => f.write_str("the call timed out"),
            Self::Stream(error) => error.fmt(f),
        }
    }
}

impl error::Error for CallError {}

/// Makes calls, any number at once. The connection closes when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Client(Connection);

impl Client {
    /// Starts the end that dialed. Spawn the driver.
    pub fn new<T: Transport, C: Clock>(transport: T, clock: C) -> (Self, Driver<T, C>) {
        let config = Config::default().max_peer_streams(0);
        let (connection, driver) = Connection::client(transport, clock, config);
        (Self(connection), driver)
    }

    /// Sends a request and waits for its response. Dropping the future cancels the handler.
    pub async fn call(&self, request: Bytes) -> Result<Bytes, CallError> {
        let ResetOnDrop(stream) = &mut ResetOnDrop(self.0.open().await?);
        stream.send(request).await?;
        stream.finish()?;
        let status = stream.recv_exact(1).await?;
        let body = stream.recv_to_end(MAX_MESSAGE).await?;
        match &*status {
            ANSWERED => Ok(body),
            REJECTED => Err(CallError::Rejected(String::from_utf8_lossy(&body).into())),
            _ => Err(CallError::Malformed),
        }
    }

    /// A [`call`](Self::call) that is cancelled after `timeout`, which `clock` measures.
    pub async fn call_within(
        &self,
        request: Bytes,
        timeout: Duration,
        clock: impl Clock,
    ) -> Result<Bytes, CallError> {
        let outcome = sansmux::timeout(clock, timeout, self.call(request)).await;
        outcome.unwrap_or(Err(CallError::TimedOut))
    }
}

/// The peer is not told when a finished stream is merely dropped, and its handler would run on.
struct ResetOnDrop(Stream);

impl Drop for ResetOnDrop {
    fn drop(&mut self) {
        self.0.reset();
    }
}

/// Takes the calls of one client.
#[derive(Debug)]
pub struct Server(Connection);

impl Server {
    /// Starts the end that listened. Spawn the driver.
    pub fn new<T: Transport, C: Clock>(transport: T, clock: C) -> (Self, Driver<T, C>) {
        let (connection, driver) = Connection::server(transport, clock, Config::default());
        (Self(connection), driver)
    }

    /// Waits for a call. `None` means that the client has left.
    pub async fn accept(&self) -> Result<Option<Call>, sansmux::Error> {
        Ok(self.0.accept().await?.map(Call))
    }
}

/// A call whose request may still be arriving. Dropping it fails the call.
#[derive(Debug)]
pub struct Call(Stream);

impl Call {
    /// Reads the request, runs `handler` and sends its result. Spawn this to serve calls concurrently.
    pub async fn answer<F>(mut self, handler: impl FnOnce(Bytes) -> F) -> Result<(), sansmux::Error>
    where
        F: Future<Output = Result<Bytes, String>>,
    {
        let request = self.0.recv_to_end(MAX_MESSAGE).await?;
        let (status, body) = match race(handler(request), self.0.wait_reset()).await {
            Ok(Ok(response)) => (ANSWERED, response),
            Ok(Err(reason)) => (REJECTED, reason.into()),
            Err(cause) => return cause.map_or(Ok(()), Err),
        };
        self.0.send(status.into()).await?;
        self.0.send(body).await?;
        self.0.finish()
    }
}

/// The output of `work`, unless `interruption` ends first.
async fn race<W: Future, I: Future>(work: W, interruption: I) -> Result<W::Output, I::Output> {
    let (mut work, mut interruption) = (pin!(work), pin!(interruption));
    poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Ok(output)),
        Poll::Pending => interruption.as_mut().poll(cx).map(Err),
    })
    .await
}
