//! `tunnel forward`: gives each local connection a stream to the server.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use sansmux::negotiate::Plan;
use sansmux::{Connection, ErrorKind, Pool, PoolConfig, Stream, yamux::Config};
use sansmux_tokio::{Clock, splice, tcp};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::options::Forward;
use crate::stop::Stop;
use crate::{TARGET_DOWN, log, sockets};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

struct Route {
    name: String,
    plan: Plan,
    pool: Pool,
}

pub async fn run(options: &Forward, stop: &Stop) -> io::Result<()> {
    let (server, config) = (options.server.clone(), options.config()?);
    let pool_config = PoolConfig::default()
        .connections(1, 1)?
        .backoff(FIRST_PAUSE, LONGEST_PAUSE)?
        .connect_timeout(2 * sockets::DIAL_TIMEOUT)?
        .wait_timeout(2 * sockets::DIAL_TIMEOUT)?
        .fail_fast(true);
    let connect = async move || connect(server.clone(), config.clone()).await;
    let spawn = |task| drop(tokio::spawn(task));
    let (pool, keeper) = Pool::new(pool_config, connect, Clock::new(), spawn);
    let mut listeners = JoinSet::new();
    for service in &options.common.services {
        let route = Arc::new(Route {
            name: service.name.clone(),
            plan: Plan::dial([service.protocol()])?,
            pool: pool.clone(),
        });
        let listener = sockets::listen(&service.address, &service.name).await?;
        let carry = move |socket, from| route.clone().carry(socket, from);
        let stop = stop.clone();
        listeners.spawn(async move { sockets::accept_until(&stop, listener, carry).await });
    }
    tokio::spawn(keeper);
    let outcomes = listeners.join_all().await;
    // The drain has one deadline, which is the caller's.
    pool.close(Duration::MAX).await?;
    sockets::drained(!outcomes.contains(&false))
}

/// Gives a connection, and a driver that logs its start and its end.
async fn connect(
    server: String,
    config: Config,
) -> io::Result<(Connection, impl Future<Output = ()>)> {
    let socket = sockets::dial(&server).await.inspect_err(|error| {
        log(format_args!(
            "cannot connect to {server}: {error}; trying again"
        ));
    })?;
    let (connection, driver) = Connection::client(tcp(socket)?, Clock::new(), config);
    let watched = connection.clone();
    Ok((connection, async move {
        let greeting = async {
            if watched.ping().await.is_ok() {
                log(format_args!("connected to {server}"));
            }
        };
        match tokio::join!(driver, greeting) {
            (Ok(()), ()) if watched.stats().bytes_received > 0 => {
                log(format_args!("{server} closed the connection"))
            }
            (Ok(()), ()) => log(format_args!("{server} hung up; trying again")),
            (Err(error), ()) => log(format_args!("lost {server}: {error}; trying again")),
        }
    }))
}

impl Route {
    async fn carry(self: Arc<Self>, socket: TcpStream, from: SocketAddr) -> bool {
        let outcome = self.join_to_stream(socket).await;
        if let Err(error) = &outcome {
            log(format_args!(
                "{from}: {}: aborted: {}",
                self.name,
                explain(error)
            ));
        }
        outcome.is_ok()
    }

    async fn join_to_stream(&self, socket: TcpStream) -> io::Result<()> {
        // A connection that is turned away is reset, lest it look like an empty answer.
        socket2::SockRef::from(&socket).set_linger(Some(Duration::ZERO))?;
        let mut opened = self.open().await;
        // The stream may have crossed the server's close. Nothing of the client's has been sent on it.
        if opened.as_ref().is_err_and(may_be_a_close) {
            opened = self.open().await;
        }
        splice(opened?, socket).await
    }

    async fn open(&self) -> io::Result<Stream> {
        let mut stream = self.pool.open().await?;
        // Not lazily: after a refusal, the server would take the client's bytes for proposals.
        stream.negotiate(&self.plan).await?;
        Ok(stream)
    }
}

fn cause(error: &io::Error) -> Option<&sansmux::Error> {
    error.get_ref()?.downcast_ref()
}

fn may_be_a_close(error: &io::Error) -> bool {
    use ErrorKind::{Closed, ConnectionLost, Refused};
    cause(error).is_some_and(|cause| matches!(cause.kind(), Refused | Closed | ConnectionLost))
}

/// Puts the failure of a stream in the terms of a tunnel.
fn explain(error: &io::Error) -> String {
    match cause(error).map(|cause| (cause.kind(), cause.code())) {
        Some((ErrorKind::Unsupported, _)) => "the server does not list this service".into(),
        Some((ErrorKind::Refused, _)) => "the server is full or draining".into(),
        Some((ErrorKind::Transport, _))
            if cause(error).is_some_and(sansmux::Error::is_retry_safe) =>
        {
            "there is no connection to the server".into()
        }
        Some((ErrorKind::Reset, Some(TARGET_DOWN))) => "the server cannot reach the target".into(),
        _ => error.to_string(),
    }
}
