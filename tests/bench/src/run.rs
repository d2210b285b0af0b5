//! One run of one workload with one contestant.

use std::{
    future::pending,
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::mpsc::{self, Sender},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};

use crate::{
    contestants::{Contestant, Role},
    workloads::Workload,
};

/// How long past its duration a run may take before it counts as hung.
const GRACE: Duration = Duration::from_secs(30);

/// The first message decides the run: the client's figure, or either end's error.
type Verdict = Sender<Result<f64>>;

/// Returns the workload's figure. Both ends live until the process exits, so that no teardown
/// races the verdict: call this once a process.
pub fn run<W: Workload, C: Contestant>(duration: Duration) -> Result<f64> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    let (server, _) = listener.accept()?;
    let (verdict, verdicts) = mpsc::channel();

    let stream_verdict = verdict.clone();
    spawn_end(server, Role::Server, verdict.clone(), async |connection| {
        serve::<W, C>(connection, stream_verdict).await
    })?;
    spawn_end(client, Role::Client, verdict, async move |connection| {
        W::measure::<C>(connection, duration).await
    })?;
    verdicts
        .recv_timeout(duration.saturating_add(GRACE))
        .context("the run did not finish")?
}

fn spawn_end<C: Contestant>(
    socket: TcpStream,
    role: Role,
    verdict: Verdict,
    work: impl AsyncFnOnce(&mut C) -> Result<f64> + Send + 'static,
) -> Result<()> {
    socket.set_nodelay(true)?;
    socket.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let end = move || {
        runtime.block_on(async {
            let mut connection = None;
            let outcome = async {
                let socket = tokio::net::TcpStream::from_std(socket)?;
                work(connection.insert(C::start(socket, role)?)).await
            };
            let _ = verdict.send(outcome.await.with_context(|| format!("{role:?} failed")));
            pending::<()>().await;
        });
    };
    thread::Builder::new()
        .name(format!("{role:?}"))
        .spawn(end)?;
    Ok(())
}

/// Returns only on failure.
async fn serve<W: Workload, C: Contestant>(connection: &mut C, verdict: Verdict) -> Result<f64> {
    loop {
        let mut stream = connection.accept().await?;
        let verdict = verdict.clone();
        tokio::spawn(async move {
            // The cause is reported before the drop makes the client fail too.
            if let Err(error) = W::serve::<C>(&mut stream).await {
                let _ = verdict.send(Err(error.context("a served stream failed")));
            }
        });
    }
}
