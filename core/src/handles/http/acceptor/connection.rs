//! One connection of an acceptor, from its handshake to its end.

use std::format;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Request, Response};
use http_body::Body;
use tower_service::Service;

use super::shutdown::{CutOff, MemberId, Shutdown};
use super::{Acceptor, Handshake, Report};
use crate::driver::{AnyClock, Clock, Spawner, Transport};
use crate::error::{Cause, Error, ErrorKind, Origin};
use crate::handles::RecvHalf;
use crate::handles::http::task::BoxError;
use crate::handles::http::{Informational, Server};
use crate::handles::lock::lock;
use crate::key::ConnectionId;
use crate::time::Time;

/// How long a handshake may go on once the shutdown has begun.
const HANDSHAKE_GRACE: Duration = Duration::from_secs(1);

/// What the connections of one `serve` share.
pub(super) struct Host<P> {
    pub(super) acceptor: Acceptor,
    pub(super) shutdown: Shutdown<P>,
    pub(super) spawner: Spawner,
    pub(super) clock: AnyClock,
}

/// A connection's place under the cap and in the shutdown. It is given up however the task ends.
struct Guest<P> {
    host: Arc<Host<P>>,
    id: MemberId,
    server: Option<Server>,
    loss: Option<CutOff<P>>,
}

impl<P: Clone + Send + Sync + 'static> Host<P> {
    /// Spawns a connection that the registry has admitted.
    pub(super) fn start<T, S, B>(self: &Arc<Self>, handshake: Handshake<T, P>, service: S)
    where
        T: Transport + Send + 'static,
        S: Service<Request<RecvHalf>, Response = Response<B>> + Send + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let mut guest = Guest {
            host: self.clone(),
            id: self.shutdown.join(),
            server: None,
            loss: None,
        };
        self.spawner.spawn(async move {
            match guest.shake_hands(handshake).await {
                Ok(Some((transport, peer))) => guest.serve(transport, peer, service).await,
                Ok(None) => {}
                Err(error) => guest.host.acceptor.report_failed_start(&error),
            }
        });
    }
}

impl<P: Clone + Send + Sync + 'static> Guest<P> {
    async fn shake_hands<T>(
        &self,
        mut handshake: Handshake<T, P>,
    ) -> Result<Option<(T, P)>, Error> {
        let mut clock = self.host.clock.clone();
        let limit = self.host.acceptor.config.settings.handshake_timeout;
        let (deadline, mut grace_end) = (clock.now() + limit, None);
        poll_fn(|cx| {
            if let Poll::Ready(result) = handshake.as_mut().poll(cx) {
                return Poll::Ready(result.map_err(|error| {
                    let reason = format!("the handshake failed: {error}");
                    Error::new(ErrorKind::Transport, Origin::Transport, reason)
                        .with_cause(Some(Cause::from(error)))
                }));
            }
            let grace = |end: Time| end.min(clock.now() + HANDSHAKE_GRACE);
            grace_end = grace_end.or_else(|| self.host.shutdown.watch(self.id, cx).map(grace));
            if let Some(end) = grace_end.filter(|end| *end < deadline) {
                let reason = "the handshake was cut off by the shutdown";
                let cut_off = |()| Err(Error::local(ErrorKind::CutOff, reason));
                return clock.poll_until(cx, end).map(cut_off);
            }
            clock.poll_until(cx, deadline).map(|()| {
                let reason = format!("the handshake took over {limit:?} (handshake_timeout)");
                Err(Error::peer(ErrorKind::TimedOut, reason))
            })
        })
        .await
    }

    async fn serve<T, S, B>(&mut self, transport: T, peer: P, service: S)
    where
        T: Transport + Send + 'static,
        S: Service<Request<RecvHalf>, Response = Response<B>>,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        B: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let host = &self.host;
        let (server, driver) =
            Server::new(transport, host.clock.clone(), host.acceptor.config.clone());
        let (server, connection) = (self.server.insert(server.clone()), server.id());
        host.acceptor.registry.note_running(server);
        host.shutdown.note_running(self.id, server);
        host.spawner.spawn(async { drop(driver.await) });
        let service = WithExtensions {
            service,
            connection,
            peer: peer.clone(),
        };
        let reporter = host.acceptor.report.clone().map(|report| {
            Arc::new(Reporter {
                report,
                connection,
                latest: Mutex::default(),
            })
        });
        let served = server.serve(service, |handler| {
            let reporter = reporter.clone();
            host.spawner.spawn(async move {
                if let (Err(error), Some(reporter)) = (handler.await, reporter) {
                    reporter.report(&error);
                }
            });
        });
        if let (Err(error), Some(reporter)) = (served.await, &reporter) {
            reporter.report(&error);
        }
        // A service that has failed leaves its connection closing.
        let (outcome, stats) = (server.closed().await, server.stats());
        let had_requests = stats.accepted_streams + stats.lost_streams > 0;
        self.loss = outcome.err().filter(|_| had_requests).map(|error| CutOff {
            connection_id: connection,
            peer,
            unfinished_requests: stats.lost_streams,
            error,
        });
    }
}

impl<P> Drop for Guest<P> {
    fn drop(&mut self) {
        self.host.acceptor.registry.leave(self.server.as_ref());
        self.host.shutdown.leave(self.id, self.loss.take());
    }
}

/// Reports a connection's errors. Its own failure fails all of its handlers too, and is reported once.
struct Reporter {
    report: Arc<Report>,
    connection: ConnectionId,
    latest: Mutex<Option<Error>>,
}

impl Reporter {
    fn report(&self, error: &Error) {
        let before = lock(&self.latest).replace(error.clone());
        if !before.is_some_and(|it| it.is_same_as(error)) {
            (self.report)(error, Some(self.connection));
        }
    }
}

struct WithExtensions<S, P> {
    service: S,
    connection: ConnectionId,
    peer: P,
}

impl<S, P> Service<Request<RecvHalf>> for WithExtensions<S, P>
where
    S: Service<Request<RecvHalf>>,
    P: Clone + Send + Sync + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.service.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<RecvHalf>) -> S::Future {
        let informational = Informational::new(request.body());
        let extensions = request.extensions_mut();
        extensions.insert(self.peer.clone());
        extensions.insert(self.connection);
        extensions.insert(informational);
        self.service.call(request)
    }
}
