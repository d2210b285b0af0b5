//! `tunnel forward`: gives each local connection a stream to the server.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use sansmux::negotiate::Plan;
use sansmux::{Connection, ErrorKind, Stream, yamux::Config};
use sansmux_tokio::{Clock, splice, tcp};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::options::Options;
use crate::stop::Stop;
use crate::{TARGET_DOWN, log, sockets};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// How long after a refused stream the server's close of an idle connection may show.
const CLOSE_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
enum Link {
    /// Local connections wait for the first attempt and for one that follows the server's close, and for no other.
    Starting,
    Up(Connection),
    Down,
}

struct Route {
    name: String,
    plan: Plan,
    link: watch::Receiver<Link>,
}

pub async fn run(options: &Options, stop: &Stop) -> io::Result<()> {
    let link = watch::Sender::new(Link::Starting);
    let mut listeners = JoinSet::new();
    for service in &options.services {
        let route = Arc::new(Route {
            name: service.name.clone(),
            plan: Plan::dial([service.protocol()])?,
            link: link.subscribe(),
        });
        let listener = sockets::listen(&service.address, &service.name).await?;
        let carry = move |socket, from| route.clone().carry(socket, from);
        let stop = stop.clone();
        listeners.spawn(async move { sockets::accept_until(&stop, listener, carry).await });
    }
    let outcomes = tokio::select! {
        outcomes = listeners.join_all() => outcomes,
        never = stay_connected(&options.server, options.config()?, &link) => match never {},
    };
    if let Link::Up(connection) = link.send_replace(Link::Down) {
        // The drain has one deadline, which is the caller's.
        connection.close(Duration::MAX).await?;
    }
    sockets::drained(!outcomes.contains(&false))
}

async fn stay_connected(server: &str, config: Config, link: &watch::Sender<Link>) -> Infallible {
    let mut pause = FIRST_PAUSE;
    loop {
        let problem = match connect(server, config.clone()).await {
            Ok(connection) => {
                let since = Instant::now();
                link.send_replace(Link::Up(connection.clone()));
                log(format_args!("connected to {server}"));
                let closed = connection.closed().await;
                // A server that hangs up at once is retried no faster than one that is down.
                if since.elapsed() > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
                // A stream that crosses the server's close makes that an error.
                let has_hung_up = match &closed {
                    Ok(()) => true,
                    Err(error) => error.kind() == ErrorKind::ConnectionLost,
                };
                if has_hung_up && since.elapsed() > pause {
                    link.send_replace(Link::Starting);
                    log(format_args!("{server} closed the connection"));
                    continue;
                }
                match closed {
                    Ok(()) => format!("{server} closed the connection"),
                    Err(error) => format!("lost {server}: {error}"),
                }
            }
            Err(error) => format!("cannot connect to {server}: {error}"),
        };
        link.send_replace(Link::Down);
        log(format_args!("{problem}; trying again in {pause:?}"));
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

async fn connect(server: &str, config: Config) -> io::Result<Connection> {
    let transport = tcp(sockets::dial(server).await?)?;
    let (connection, driver) = Connection::client(transport, Clock::new(), config);
    tokio::spawn(driver);
    // Whatever listens there has yet to show that it speaks yamux.
    connection.ping().await?;
    Ok(connection)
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
        let mut link = self.link.clone();
        let mut opened = self.open(&mut link).await;
        // The stream may have crossed the server's close. Nothing of the client's has been sent on it.
        if opened.as_ref().is_err_and(may_be_a_close)
            && timeout(CLOSE_WAIT, link.changed()).await.is_ok()
        {
            opened = self.open(&mut link).await;
        }
        splice(opened?, socket).await
    }

    async fn open(&self, link: &mut watch::Receiver<Link>) -> io::Result<Stream> {
        let has_started = |link: &Link| !matches!(link, Link::Starting);
        let mut stream = match link.wait_for(has_started).await.as_deref() {
            Ok(Link::Up(connection)) => connection.try_open()?,
            _ => return Err(io::Error::other("there is no connection to the server")),
        };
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
        Some((ErrorKind::Reset, Some(TARGET_DOWN))) => "the server cannot reach the target".into(),
        _ => error.to_string(),
    }
}
