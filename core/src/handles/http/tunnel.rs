//! CONNECT requests as byte streams, from a tower service.

use std::boxed::Box;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use super::task::{BoxError, failed_midway};
use crate::error::Error;
use crate::handles::Stream;
use crate::handles::lock::lock;

type Work = Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send>>;
type Start = Box<dyn FnOnce(Stream) -> Work + Send>;

/// An extension for a 2xx response to CONNECT, plain or extended, that takes the request as a byte stream.
///
/// Once the head is sent, the request's [`Handler`](super::Handler) runs your function in place of the response's
/// body, and a reset drops it likewise. The stream has all that the service has not read from the request's body.
///
/// ```
/// use sansmux::{Error, http::Tunnel};
///
/// let echo = Tunnel::new(async |mut stream| -> Result<(), Error> {
///     while let Some(bytes) = stream.recv().await? {
///         stream.send(bytes).await?;
///     }
///     stream.finish()
/// });
/// let response = http::Response::builder().extension(echo).body(String::new());
/// ```
#[derive(Clone)]
#[doc(alias("upgrade", "WebSocket", "CONNECT"))]
pub struct Tunnel(Arc<Mutex<Option<Start>>>);

/// A tunnel's work. The mutex only keeps a `Handler` `Sync`.
pub(super) struct RunningTunnel(Mutex<Work>);

impl Tunnel {
    /// A tunnel that `run` serves. Its error becomes the source of the handler's. Only one clone can be used.
    pub fn new<F, E>(run: impl FnOnce(Stream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<BoxError>,
    {
        let start: Start =
            Box::new(|stream| Box::pin(async { run(stream).await.map_err(E::into) }));
        Self(Arc::new(Mutex::new(Some(start))))
    }

    pub(super) fn start(&self, stream: Stream) -> Result<RunningTunnel, Error> {
        let start = lock(&self.0).take();
        let start = start.ok_or_else(|| Error::misuse("the tunnel has been used already"))?;
        Ok(RunningTunnel(Mutex::new(start(stream))))
    }
}

impl RunningTunnel {
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let work = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let polled = work.as_mut().poll(cx);
        polled.map_err(|cause| failed_midway("the tunnel failed", cause))
    }
}

impl fmt::Debug for Tunnel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tunnel").finish_non_exhaustive()
    }
}
