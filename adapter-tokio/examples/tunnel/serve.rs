//! `tunnel serve`: joins each stream to the target of the service that it names.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use sansmux::negotiate::Plan;
use sansmux::{Connection, Stream, yamux::Config};
use sansmux_tokio::{Clock, splice, tcp};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::options::{Serve, Service};
use crate::stop::Stop;
use crate::{TARGET_DOWN, log, sockets};

struct Server {
    services: Vec<Service>,
    plan: Plan,
    config: Config,
    stop: Stop,
}

pub async fn run(options: &Serve, stop: &Stop) -> io::Result<()> {
    let server = Arc::new(Server {
        services: options.common.services.clone(),
        plan: Plan::listen(options.common.services.iter().map(Service::protocol))?,
        config: options.config()?,
        stop: stop.clone(),
    });
    let listener = sockets::listen(&options.listen, "server").await?;
    let attend = |socket, from| server.clone().attend(socket, from);
    sockets::drained(sockets::accept_until(stop, listener, attend).await)
}

impl Server {
    async fn attend(self: Arc<Self>, socket: TcpStream, from: SocketAddr) -> bool {
        log(format_args!("{from}: connected"));
        let outcome = self.carry_streams(socket, from).await;
        match &outcome {
            Ok(_) => log(format_args!("{from}: disconnected")),
            Err(error) => log(format_args!("{from}: lost: {error}")),
        }
        outcome.unwrap_or(false)
    }

    /// The result says if the streams that ran at the end all succeeded.
    async fn carry_streams(
        self: Arc<Self>,
        socket: TcpStream,
        from: SocketAddr,
    ) -> io::Result<bool> {
        let (connection, driver) =
            Connection::server(tcp(socket)?, Clock::new(), self.config.clone());
        tokio::spawn(driver);
        let mut running = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                () = self.stop.requested() => break,
                Some(_) = running.join_next() => {}
                accepted = connection.accept() => {
                    let Ok(Some(stream)) = accepted else { break };
                    running.spawn(self.clone().carry(stream, from));
                }
            }
        }
        // The drain has one deadline, which is the caller's.
        let closed = connection.close(Duration::MAX).await;
        // A stream that has ended may still hold bytes for a slow target.
        let is_whole = !running.join_all().await.contains(&false);
        closed?;
        Ok(is_whole)
    }

    async fn carry(self: Arc<Self>, stream: Stream, from: SocketAddr) -> bool {
        let outcome = self.join_to_target(stream).await;
        outcome
            .map_err(|problem| log(format_args!("{from}: {problem}")))
            .is_ok()
    }

    async fn join_to_target(&self, mut stream: Stream) -> Result<(), String> {
        let agreed = stream.negotiate(&self.plan).await;
        let agreed = agreed.map_err(|error| format!("no listed service was chosen: {error}"))?;
        let chosen = self
            .services
            .iter()
            .find(|it| it.protocol() == agreed.protocol());
        let Service { name, address } = chosen.ok_or("the service is not listed")?;
        let target = sockets::dial(address).await.map_err(|error| {
            stream.reset_with(TARGET_DOWN);
            format!("{name}: cannot reach {address}: {error}")
        })?;
        (splice(stream, target).await).map_err(|error| format!("{name}: aborted: {error}"))
    }
}
