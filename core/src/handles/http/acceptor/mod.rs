//! Serving many connections with one service.

mod connection;
mod registry;
mod shutdown;

use std::boxed::Box;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use std::vec::Vec;
use std::{fmt, format, io};

use http::{Request, Response};
use http_body::Body;
use tower_service::Service;

pub use self::registry::AcceptorStats;
pub use self::shutdown::CutOff;

use self::connection::Host;
use self::registry::Registry;
use self::shutdown::{Shutdown, StartOnDrop};
use super::task::BoxError;
use crate::budget::Budget;
use crate::driver::{AnyClock, Clock, Spawner, Task, Transport, sleep};
use crate::error::{Error, ErrorKind};
use crate::handles::RecvHalf;
use crate::http2::Config;
use crate::key::ConnectionId;

/// Lets connections end when an accept has failed, as it does for lack of open files.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// How many connections are accepted before other tasks get their turn.
const ACCEPTS_PER_TURN: usize = 32;

type Report = dyn Fn(&Error, Option<ConnectionId>) + Send + Sync;

/// An HTTP/2 server for many connections: one service, one memory budget, one cap, and one graceful shutdown. Clones
/// share the cap and the counters.
///
/// The [`Budget`] does not see what a handler allocates, such as an upload that it collects, and each connection can run
/// [`max_peer_streams`](Config::max_peer_streams) handlers. No timer ends a slow request while the budget has room. So
/// give a handler that collects its body a size limit, a timeout and a concurrency limit, as tower's layers do.
///
/// This server works on any runtime. On tokio, `accept` wraps each socket in `sansmux_tokio::tcp`, the clock is
/// `sansmux_tokio::Clock::new()`, and `spawn` is `|task| drop(tokio::spawn(task))`. An axum router is such a service.
///
/// ```
/// use std::{convert::Infallible, io, net::SocketAddr, time::Duration};
///
/// use http::{Request, Response};
/// use sansmux::http::{Acceptor, Incoming};
/// use sansmux::{Budget, Clock, RecvHalf, Task, Transport, http2::Config};
/// use tower_service::Service;
///
/// async fn run<T: Transport + Send + 'static, S>(
///     mut accept: impl AsyncFnMut() -> io::Result<(T, SocketAddr)>,
///     service: S,
///     clock: impl Clock + Clone + Send + Sync + 'static,
///     spawn: fn(Task),
///     stop: impl Future,
/// ) -> io::Result<()>
/// where
///     S: Service<Request<RecvHalf>, Response = Response<String>, Error = Infallible, Future: Send>,
///     S: Clone + Send + 'static,
/// {
///     let acceptor = Acceptor::new(Config::default(), &Budget::new(256 << 20))?;
///     let incoming = async move || {
///         let (transport, address) = accept().await?;
///         Ok(Incoming::new(transport, address))
///     };
///     let shutdown = async {
///         stop.await;
///         Duration::from_secs(30) // for the running requests
///     };
///     for lost in acceptor.serve(incoming, service, clock, spawn, shutdown).await {
///         eprintln!("{} requests of {} were cut off", lost.unfinished_requests, lost.peer);
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
#[doc(alias("graceful shutdown", "listener"))]
pub struct Acceptor {
    config: Config,
    max_connections: usize,
    report: Option<Arc<Report>>,
    registry: Arc<Registry>,
}

/// A new connection for an [`Acceptor`]: a transport, and what its requests are to know of the peer.
pub struct Incoming<T, P>(Handshake<T, P>);

type Handshake<T, P> = Pin<Box<dyn Future<Output = io::Result<Option<(T, P)>>> + Send>>;

impl<T: Send + 'static, P: Send + 'static> Incoming<T, P> {
    /// A connection that is ready for HTTP/2. Each of its requests has a clone of `peer` as an extension, so give the
    /// type that your service looks for, such as axum's `ConnectInfo(address)`, which needs axum's feature `tokio`.
    pub fn new(transport: T, peer: P) -> Self {
        Self::with_handshake(async { Ok(Some((transport, peer))) })
    }

    /// A connection that needs a handshake first, such as TLS or [`sniff`](super::sniff). That runs in the connection's
    /// own task, within [`handshake_timeout`](Config::handshake_timeout). It gives `None` if it has handed the
    /// connection to another server, which takes it out of the cap and the shutdown.
    pub fn with_handshake(
        handshake: impl Future<Output = io::Result<Option<(T, P)>>> + Send + 'static,
    ) -> Self {
        Self(Box::pin(handshake))
    }
}

impl Acceptor {
    /// An acceptor whose connections have `config`, with the preset [`untrusted`](Config::untrusted) on top. So unless
    /// `config` says otherwise, a connection closes gracefully after 5 idle minutes, or at the age of an hour.
    ///
    /// # Errors
    /// [`InvalidSetting`](ErrorKind::InvalidSetting) if the budget is under 16 KiB.
    pub fn new(config: Config, budget: &Budget) -> Result<Self, Error> {
        Ok(Self {
            config: config.untrusted(budget)?,
            max_connections: 10_000,
            report: None,
            registry: Arc::default(),
        })
    }

    /// How many connections there may be, with those in their handshake. One more is closed at once. The default is 10,000.
    #[must_use]
    pub fn max_connections(mut self, limit: usize) -> Self {
        self.max_connections = limit;
        self
    }

    /// Has `report` called for each accept, handshake, connection or handler that fails. It gets the connection's id
    /// once there is one. The handlers that fail with their connection add no calls.
    #[must_use]
    pub fn on_error(
        mut self,
        report: impl Fn(&Error, Option<ConnectionId>) + Send + Sync + 'static,
    ) -> Self {
        self.report = Some(Arc::new(report));
        self
    }

    /// The counters of all its connections, also of those that have ended.
    pub fn stats(&self) -> AcceptorStats {
        self.registry.stats()
    }

    /// Serves each connection that `accept` gives with a clone of `service`, as [`Server::serve`](super::Server::serve)
    /// does. No failure ends this. Each request has three extensions: the peer of its [`Incoming`], its [`ConnectionId`]
    /// and an [`Informational`](super::Informational).
    ///
    /// When `shutdown` completes, `accept` is dropped, and every connection closes gracefully within the time that
    /// `shutdown` gives, and 250 ms more for the last frames. Then this returns those that lost anything of a request.
    ///
    /// # Cancel safety
    /// Cancelling starts the shutdown, with [`close_timeout`](Config::close_timeout).
    pub async fn serve<T, P, S, B>(
        &self,
        accept: impl AsyncFnMut() -> io::Result<Incoming<T, P>>,
        service: S,
        clock: impl Clock + Clone + Send + Sync + 'static,
        spawn: impl Fn(Task) + Send + Sync + 'static,
        shutdown: impl Future<Output = Duration>,
    ) -> Vec<CutOff<P>>
    where
        T: Transport + Send + 'static,
        P: Clone + Send + Sync + 'static,
        S: Service<Request<RecvHalf>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let clock = AnyClock::new(clock);
        let host = Arc::new(Host {
            acceptor: self.clone(),
            shutdown: Shutdown::new(clock.clone()),
            spawner: Spawner::new(spawn),
            clock,
        });
        let _cancelled = StartOnDrop(&host.shutdown, self.config.settings.close_timeout);
        let timeout = {
            let mut accepting = pin!(self.accept_all(accept, service, &host));
            let mut shutdown = pin!(shutdown);
            poll_fn(|cx| match shutdown.as_mut().poll(cx) {
                Poll::Pending => accepting.as_mut().poll(cx),
                timeout => timeout,
            })
            .await
        };
        host.shutdown.start(timeout);
        host.shutdown.finish().await
    }

    /// It never ends.
    async fn accept_all<T, P, S, B>(
        &self,
        mut accept: impl AsyncFnMut() -> io::Result<Incoming<T, P>>,
        service: S,
        host: &Arc<Host<P>>,
    ) -> Duration
    where
        T: Transport + Send + 'static,
        P: Clone + Send + Sync + 'static,
        S: Service<Request<RecvHalf>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let mut clock = host.clock.clone();
        loop {
            for _ in 0..ACCEPTS_PER_TURN {
                match accept().await {
                    Ok(incoming) if self.registry.admit(self.max_connections) => {
                        host.start(incoming.0, service.clone());
                    }
                    Ok(_) => {
                        let limit = self.max_connections;
                        let reason =
                            format!("a connection came with {limit} open (max_connections)");
                        self.report(&Error::local(ErrorKind::LimitExceeded, reason));
                    }
                    Err(error) => {
                        let is_brief = concerns_one_connection(&error);
                        self.report_failed_start(&Error::transport("accept", error.into()));
                        if !is_brief {
                            sleep(&mut clock, ACCEPT_PAUSE).await;
                        }
                    }
                }
            }
            yield_once(&mut clock).await;
        }
    }

    fn report_failed_start(&self, error: &Error) {
        self.registry.count_failed_start();
        self.report(error);
    }

    fn report(&self, error: &Error) {
        if let Some(report) = &self.report {
            report(error, None);
        }
    }
}

/// A client can cause these at will, so a pause for each would let it hold up the others.
fn concerns_one_connection(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset, NotConnected};
    matches!(
        error.kind(),
        ConnectionAborted | ConnectionRefused | ConnectionReset | NotConnected
    )
}

async fn yield_once(clock: &mut AnyClock) {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        clock.yield_now(cx);
        Poll::Pending
    })
    .await;
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acceptor")
            .field("config", &self.config)
            .field("max_connections", &self.max_connections)
            .finish_non_exhaustive()
    }
}

impl<T, P> fmt::Debug for Incoming<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming").finish_non_exhaustive()
    }
}
