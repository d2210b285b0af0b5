//! The pool of HTTP/2 connections, and its retries.

use std::boxed::Box;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use http::{Request, Response};
use http_body::Body;
use tower_service::Service;

use super::client::{Client, PendingResponse, open_finished, split};
use super::informational::Informational;
use super::replay::Replay;
use super::service::adapt_request;
use super::task::{BodySender, BoxError, StreamTask, catch_panic, fail};
use crate::driver::{AnyClock, Clock, Spawner, Task};
use crate::error::{Error, ErrorKind};
use crate::handles::handle::Handle;
use crate::handles::pool::{Backoff, PoolConfig, PoolHandle, Pooled, Turn};
use crate::handles::wakers::Topic;
use crate::handles::{RecvHalf, SendHalf, Stream};
use crate::http2::{ClientSession, Headers};
use crate::key::StreamKey;

/// How often a request is sent again after `REFUSED_STREAM`. Every retry adds to the load of a server that sheds it.
const MAX_REFUSALS: u32 = 5;

/// HTTP/2 connections to one target, as one tower service. Clones share them.
///
/// It connects on demand, adds a connection when the others are at their stream limit, replaces one that is going
/// away, closes idle ones, and backs off while the target is down. [`PoolConfig`] has the numbers.
///
/// A request is sent again only if its error [is safe to retry](Error::is_retry_safe), and no more than
/// [`max_replay`](PoolConfig::max_replay) of its body has been read. After a GOAWAY that happens at once. After
/// `REFUSED_STREAM` it happens up to five times, with the pauses of [`backoff`](PoolConfig::backoff).
///
/// The service is always ready, and takes requests as [`Client::into_service`] does. A request starts when its future is
/// first polled, and fails as [`request`](Self::request) does. Dropping a response, or its
/// future, before the end of its body cancels the request. When the last clone is dropped, each connection closes
/// gracefully behind its requests.
///
/// Here `runtime` stands for yours. On tokio, `dial` wraps a new socket in `sansmux_tokio::tcp`, and the clock is
/// `sansmux_tokio::Clock::new()`.
///
/// ```
/// use sansmux::http::{Client, Pool};
/// use sansmux::{Clock, PoolConfig, http2::Config};
///
/// # mod runtime { pub fn spawn(_: impl Future + Send + 'static) {} }
/// # async fn example<T: sansmux::Transport + Send + 'static>(
/// #     dial: fn() -> std::future::Ready<std::io::Result<T>>,
/// #     clock: impl Clock + Clone + Send + Sync + 'static,
/// # ) -> Result<(), Box<dyn std::error::Error>> {
/// let driver_clock = clock.clone();
/// let connect = async move || Ok(Client::new(dial().await?, driver_clock.clone(), Config::default()));
/// let (pool, keeper) = Pool::new(PoolConfig::default(), connect, clock, |task| _ = runtime::spawn(task));
/// runtime::spawn(keeper);
///
/// let request = http::Request::post("http://example.com/echo").body(String::from("hello"))?;
/// let body = pool.request(request).await?.into_body().recv_to_end(1 << 20).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[doc(alias("reconnect", "retry", "channel"))]
pub struct Pool(Arc<PoolHandle<ClientSession>>);

/// A request's head, for each try.
pub(in crate::handles) struct Head {
    fields: Headers,
    has_body: bool,
}

impl Pool {
    /// Makes a pool, and the future that keeps its connections. Spawn that: nothing connects until it is polled. It ends
    /// when the pool is closed or dropped, and is `Send` if `connect` is.
    ///
    /// `connect` gives what [`Client::new`] does. `spawn` starts each driver, and each upload that outlasts the head of
    /// its response.
    pub fn new<D: Future + Send + 'static>(
        config: PoolConfig,
        connect: impl AsyncFnMut() -> io::Result<(Client, D)>,
        clock: impl Clock + Clone + Send + Sync + 'static,
        spawn: impl Fn(Task) + Send + Sync + 'static,
    ) -> (Self, impl Future<Output = ()>) {
        let (clock, spawner) = (AnyClock::new(clock), Spawner::new(spawn));
        let (pool, keeper) = PoolHandle::new(config, connect, |it| it.handle, clock, spawner);
        (Self(pool), keeper)
    }

    /// Makes a request, as the service does, and waits for the head of its response.
    ///
    /// # Errors
    /// As for the yamux pool's [`open`](crate::Pool::open) and [`Client::open`], and if the stream fails before the response comes.
    ///
    /// # Cancel safety
    /// Cancelling cancels the request, which the server may have acted on.
    pub async fn request<B>(&self, request: Request<B>) -> Result<Response<RecvHalf>, Error>
    where
        B: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let informational = request.extensions().get::<Informational>().cloned();
        let (fields, body) = adapt_request(request)?;
        let has_body = !body.is_end_stream();
        let head = Arc::new(Head { fields, has_body });
        let mut body = has_body.then(|| Replay::new(body, self.0.config().max_replay));
        let mut retries = Retries::new(self.0.config());
        loop {
            let stream = self.0.open(&head, &mut retries.turn).await?;
            let mut exchange = Exchange::new(stream, body.take());
            let outcome = poll_fn(|cx| exchange.poll(cx, informational.as_ref())).await;
            let error = match outcome {
                Ok(response) => {
                    exchange.spawn_upload(&self.0.spawner);
                    return Ok(response);
                }
                Err(error) => error,
            };
            body = exchange.rewind();
            if !error.is_retry_safe() || body.is_some() != has_body {
                return Err(error);
            }
            retries.pause(error, &self.0).await?;
        }
    }

    /// Fails the waiting requests, and closes every connection as [`Client::close`] does.
    ///
    /// # Errors
    /// The first error of those closes.
    ///
    /// # Cancel safety
    /// Once this has been polled, the close goes on even if the future is dropped.
    pub async fn close(&self, timeout: Duration) -> Result<(), Error> {
        self.0.close(timeout).await
    }
}

/// One try of a request, until the head of its response.
struct Exchange<B> {
    response: PendingResponse,
    /// Gone if the upload has failed for good.
    sender: Option<BodySender<Replay<B>>>,
    /// Gone when the upload is over.
    send: Option<SendHalf>,
}

impl<B: Body<Error: Into<BoxError>> + Send + 'static> Exchange<B> {
    fn new(mut stream: Stream, body: Option<Replay<B>>) -> Self {
        stream.recv.cancels_at_drop = true;
        let (send, response) = split(stream);
        Self {
            response,
            send: body.is_some().then_some(send),
            sender: body.map(BodySender::new),
        }
    }

    fn poll(
        &mut self,
        cx: &mut Context<'_>,
        informational: Option<&Informational>,
    ) -> Poll<Result<Response<RecvHalf>, Error>> {
        if let (Some(sender), Some(send)) = (&mut self.sender, &mut self.send) {
            let polled = catch_panic(|| sender.poll(cx, send));
            match polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))) {
                Poll::Pending => {}
                // A connection that cannot write may still read a response or a GOAWAY.
                Poll::Ready(Err(error)) if error.kind() == ErrorKind::Transport => {}
                // The response tells how the request went: a server may answer, and stop the upload.
                Poll::Ready(Err(error)) if !error.is_retry_safe() => {
                    fail(send, error);
                    self.sender = None;
                    self.send = None;
                }
                Poll::Ready(_) => self.send = None,
            }
        }
        if let Some(informational) = informational {
            while let Some(response) = ready!(self.response.poll_informational(cx))? {
                // A 1xx is only a hint, and its receiver may be gone.
                let _ = informational.send(response);
            }
        }
        Pin::new(&mut self.response).poll(cx)
    }

    fn spawn_upload(self, spawner: &Spawner) {
        if let (Some(mut sender), Some(send)) = (self.sender, self.send) {
            sender.body.stop_keeping();
            let mut task = StreamTask::new(sender, send);
            // The reader of the response gets the error.
            spawner.spawn(poll_fn(move |cx| task.poll(cx, BodySender::poll).map(drop)));
        }
    }

    /// The body for another try, if it can be sent again.
    fn rewind(self) -> Option<Replay<B>> {
        let mut body = self.sender?.body;
        body.rewind().then_some(body)
    }
}

struct Retries {
    turn: Turn,
    backoff: Backoff,
    refusals: u32,
}

impl Retries {
    fn new(config: &PoolConfig) -> Self {
        Self {
            turn: Turn::default(),
            backoff: Backoff::new(config),
            refusals: 0,
        }
    }

    /// Waits until the next try is due, or gives `error` back if there is none.
    async fn pause(&mut self, error: Error, pool: &PoolHandle<ClientSession>) -> Result<(), Error> {
        let now = pool.clock.now();
        let last_chance = now + pool.config().wait_timeout;
        let deadline = *self.turn.deadline.get_or_insert(last_chance);
        // Any other error has ended the connection, and the pool paces new ones.
        if error.kind() != ErrorKind::Refused {
            return if now < deadline { Ok(()) } else { Err(error) };
        }
        self.refusals += 1;
        let retry_at = self.backoff.after_failure(now);
        if self.refusals > MAX_REFUSALS || retry_at >= deadline {
            return Err(error);
        }
        let mut clock = pool.clock.clone();
        poll_fn(|cx| clock.poll_until(cx, retry_at)).await;
        Ok(())
    }
}

impl<B: Body<Error: Into<BoxError>> + Send + 'static> Service<Request<B>> for Pool {
    type Response = Response<RecvHalf>;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<RecvHalf>, Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let pool = self.clone();
        Box::pin(async move { pool.request(request).await })
    }
}

impl Pooled for ClientSession {
    type Request = Head;

    fn open_for(&mut self, head: &Head) -> Result<StreamKey, Error> {
        if head.has_body {
            self.try_open(head.fields.clone())
        } else {
            open_finished(self, head.fields.clone())
        }
    }

    fn poll_greeting(handle: &mut Handle<Self>, cx: &Context<'_>) -> Poll<Result<(), Error>> {
        let settings = handle.poll_topic(cx, Topic::Settings, |it| it.machine.peer_settings());
        settings.map_ok(drop)
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}
