//! The echo on yamux. With a plan, each stream negotiates first.

use sansmux::negotiate::Plan;
use sansmux::yamux::Config;
use sansmux::{Connection, Stream, Transport};

use super::verify::{expect_pattern, send_pattern};
use super::{CLOSE_TIMEOUT, Failure, Load, echo, run_streams, spawn_driver};
use crate::runtime::{Runtime, Spawn};

/// Echoes every stream of one connection.
pub async fn serve<R: Runtime>(
    transport: impl Transport + Send + 'static,
    config: Config,
    plan: Option<Plan>,
) {
    let (connection, driver) = Connection::server(transport, R::Clock::default(), config);
    spawn_driver::<R>(driver);
    answer_all::<R>(&connection, plan).await;
}

/// [`serve`] for a connection that is running already.
pub async fn answer_all<R: Spawn>(connection: &Connection, plan: Option<Plan>) {
    while let Ok(Some(stream)) = connection.accept().await {
        let plan = plan.clone();
        R::start(async move {
            // The client learns of a failure from the reset.
            let _ = answer(stream, plan).await;
        });
    }
}

async fn answer(mut stream: Stream, plan: Option<Plan>) -> Result<(), sansmux::Error> {
    if let Some(plan) = plan {
        stream.negotiate(&plan).await?;
    }
    let (send, recv) = stream.into_split();
    echo(send, recv).await
}

pub(super) async fn check<R: Spawn>(
    connection: Connection,
    plan: Option<Plan>,
    load: Load,
) -> Result<(), Failure> {
    check_streams::<R, _>(connection, load, move |mut stream, number| async move {
        if let Some(plan) = plan {
            stream.negotiate(&plan).await?;
        }
        check_echo(stream, number, load.bytes).await
    })
    .await
}

/// Opens the load's streams at once, runs `check` on each with its number, and then closes.
pub async fn check_with<R: Runtime, F>(
    transport: impl Transport + Send + 'static,
    load: Load,
    check: impl FnOnce(Stream, u32) -> F + Clone + Send + 'static,
) -> Result<(), Failure>
where
    F: Future<Output = Result<(), Failure>> + Send,
{
    let (connection, driver) =
        Connection::client(transport, R::Clock::default(), Config::default());
    spawn_driver::<R>(driver);
    check_streams::<R, F>(connection, load, check).await
}

async fn check_streams<R: Spawn, F>(
    connection: Connection,
    load: Load,
    check: impl FnOnce(Stream, u32) -> F + Clone + Send + 'static,
) -> Result<(), Failure>
where
    F: Future<Output = Result<(), Failure>> + Send,
{
    let streams = run_streams::<R, _>(load, |number| {
        let (connection, check) = (connection.clone(), check.clone());
        async move { check(connection.open().await?, number).await }
    });
    streams.await?;
    Ok(connection.close(CLOSE_TIMEOUT).await?)
}

/// Sends the stream's own pattern and finishes, and fails unless exactly that comes back.
pub async fn check_echo(stream: Stream, number: u32, bytes: u64) -> Result<(), Failure> {
    let (send, recv) = stream.into_split();
    futures::try_join!(
        expect_pattern(recv, number, bytes),
        send_pattern(send, number, bytes),
    )?;
    Ok(())
}
