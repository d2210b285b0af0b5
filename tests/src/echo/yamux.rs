use sansmux::Connection;
use sansmux::yamux::Config;

use super::verify::{expect_pattern, send_pattern};
use super::{CLOSE_TIMEOUT, Failure, Load, echo, run_streams, spawn_driver};
use crate::runtime::Runtime;

pub(super) async fn serve<R: Runtime>(transport: R::Tcp) {
    let (connection, driver) =
        Connection::server(transport, R::Clock::default(), Config::default());
    spawn_driver::<R>(driver);
    while let Ok(Some(stream)) = connection.accept().await {
        R::spawn(async move {
            let (send, recv) = stream.into_split();
            // The client learns of a failure from the reset.
            let _ = echo(send, recv).await;
        });
    }
}

pub(super) async fn check<R: Runtime>(transport: R::Tcp, load: Load) -> Result<(), Failure> {
    let (connection, driver) =
        Connection::client(transport, R::Clock::default(), Config::default());
    spawn_driver::<R>(driver);
    let streams = run_streams::<R, _>(load, |number| {
        let connection = connection.clone();
        async move {
            let (send, recv) = connection.open().await?.into_split();
            futures::try_join!(
                expect_pattern(recv, number, load.bytes),
                send_pattern(send, number, load.bytes),
            )?;
            Ok(())
        }
    });
    streams.await?;
    Ok(connection.close(CLOSE_TIMEOUT).await?)
}
