//! Gives sansmux each runtime's own transport and clock, as a program would.

/// Calls `$new`, spawns the driver and gives the handle. Each arm has a driver of another type.
macro_rules! start {
    ($new:path, $socket:expr, $setup:expr, $config:expr) => {{
        use $crate::{executor::Executor, socket};
        macro_rules! on {
            ($adapter:ident, $transport:expr) => {{
                let (handle, driver) = $new($transport, $adapter::Clock::new(), $config);
                $setup.drive(driver);
                handle
            }};
        }
        match ($socket, $setup.executor) {
            (End::Tcp(it), Executor::Smol) => on!(sansmux_smol, sansmux_smol::tcp(it.try_into()?)?),
            (End::Tcp(it), Executor::AsyncStd) => {
                on!(sansmux_async_std, sansmux_async_std::tcp(it.into())?)
            }
            (End::Tcp(it), _) => on!(sansmux_tokio, sansmux_tokio::tcp(socket::on_tokio(it)?)?),
            (end, executor) => on!(
                sansmux_tokio,
                sansmux_tokio::transport(socket::Socket::new(end, executor).await?)
            ),
        }
    }};
}

pub(super) use start;
