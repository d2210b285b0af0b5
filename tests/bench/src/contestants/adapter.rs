//! Gives sansmux each runtime's own transport and clock, as a program would.

/// Calls `$new`, spawns the driver and gives the handle. Each arm has a driver of another type.
macro_rules! start {
    ($new:path, $socket:expr, $setup:expr, $config:expr) => {{
        use $crate::{executor::Executor, socket::on_tokio};
        macro_rules! on {
            ($adapter:ident, $adopted:expr) => {{
                let (handle, driver) =
                    $new($adapter::tcp($adopted)?, $adapter::Clock::new(), $config);
                $setup.drive(driver);
                handle
            }};
        }
        match $setup.executor {
            Executor::Tokio | Executor::TwoWorkerTokio => on!(sansmux_tokio, on_tokio($socket)?),
            Executor::Smol => on!(sansmux_smol, $socket.try_into()?),
            Executor::AsyncStd => on!(sansmux_async_std, $socket.into()),
        }
    }};
}

pub(super) use start;
