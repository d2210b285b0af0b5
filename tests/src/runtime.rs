//! The three runtimes behind one trait, so that a program is written once.

use std::future::poll_fn;
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use sansmux::{Clock, FuturesIo, Transport};

/// Lets connections end when an accept has failed for lack of open files.
pub(crate) const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// An executor on the calling thread, with its adapter.
pub trait Runtime: 'static {
    /// Its TCP transport.
    type Tcp: Transport + Send + Unpin + 'static;
    /// Its clock.
    type Clock: Clock + Clone + Default + Send + Sync + Unpin + 'static;
    /// Its listening socket.
    type Listener;

    /// Runs `future`, and whatever it spawns, until `future` ends.
    fn block_on<F: Future>(future: F) -> F::Output;
    /// Starts a task from within [`block_on`](Self::block_on).
    fn spawn(task: impl Future<Output = ()> + Send + 'static);
    /// Takes over a connected socket.
    fn adopt(socket: TcpStream) -> io::Result<Self::Tcp>;
    /// Connects to a server.
    fn connect(server: SocketAddr) -> impl Future<Output = io::Result<Self::Tcp>>;
    /// Takes over a listening socket.
    fn listen(listener: TcpListener) -> io::Result<Self::Listener>;
    /// Waits for a connection.
    fn accept(listener: &Self::Listener) -> impl Future<Output = io::Result<Self::Tcp>>;
}

/// A way to start tasks, which compio has too.
pub trait Spawn: 'static {
    /// Starts a task from within the executor.
    fn start(task: impl Future<Output = ()> + Send + 'static);
}

impl<R: Runtime> Spawn for R {
    fn start(task: impl Future<Output = ()> + Send + 'static) {
        R::spawn(task);
    }
}

/// Waits for a connection. Clients can make an accept fail, so a failure is logged and ends no server.
pub async fn next_connection<R: Runtime>(listener: &R::Listener) -> R::Tcp {
    let mut clock = R::Clock::default();
    loop {
        match R::accept(listener).await {
            Ok(transport) => return transport,
            Err(error) => eprintln!("accept failed: {error}"),
        }
        let retry = clock.now() + ACCEPT_PAUSE;
        poll_fn(|cx| clock.poll_until(cx, retry)).await;
    }
}

/// tokio's current-thread runtime.
#[derive(Debug)]
pub struct Tokio;

impl Runtime for Tokio {
    type Tcp = sansmux_tokio::TokioIo<tokio::net::TcpStream>;
    type Clock = sansmux_tokio::Clock;
    type Listener = tokio::net::TcpListener;

    fn block_on<F: Future>(future: F) -> F::Output {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build().expect("tokio starts");
        runtime.block_on(future)
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(task);
    }

    fn adopt(socket: TcpStream) -> io::Result<Self::Tcp> {
        socket.set_nonblocking(true)?;
        sansmux_tokio::tcp(socket.try_into()?)
    }

    async fn connect(server: SocketAddr) -> io::Result<Self::Tcp> {
        sansmux_tokio::tcp(tokio::net::TcpStream::connect(server).await?)
    }

    fn listen(listener: TcpListener) -> io::Result<Self::Listener> {
        listener.set_nonblocking(true)?;
        listener.try_into()
    }

    async fn accept(listener: &Self::Listener) -> io::Result<Self::Tcp> {
        sansmux_tokio::tcp(listener.accept().await?.0)
    }
}

/// smol, with an executor for each thread.
#[derive(Debug)]
pub struct Smol;

thread_local! {
    static EXECUTOR: smol::LocalExecutor<'static> = const { smol::LocalExecutor::new() };
}

impl Runtime for Smol {
    type Tcp = FuturesIo<smol::net::TcpStream>;
    type Clock = sansmux_smol::Clock;
    type Listener = smol::net::TcpListener;

    fn block_on<F: Future>(future: F) -> F::Output {
        EXECUTOR.with(|executor| smol::block_on(executor.run(future)))
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        EXECUTOR.with(|executor| executor.spawn(task).detach());
    }

    fn adopt(socket: TcpStream) -> io::Result<Self::Tcp> {
        sansmux_smol::tcp(socket.try_into()?)
    }

    async fn connect(server: SocketAddr) -> io::Result<Self::Tcp> {
        sansmux_smol::tcp(smol::net::TcpStream::connect(server).await?)
    }

    fn listen(listener: TcpListener) -> io::Result<Self::Listener> {
        listener.try_into()
    }

    async fn accept(listener: &Self::Listener) -> io::Result<Self::Tcp> {
        sansmux_smol::tcp(listener.accept().await?.0)
    }
}

/// async-std, with tasks kept on the calling thread.
#[derive(Debug)]
pub struct AsyncStd;

impl Runtime for AsyncStd {
    type Tcp = FuturesIo<async_std::net::TcpStream>;
    type Clock = sansmux_async_std::Clock;
    type Listener = async_std::net::TcpListener;

    fn block_on<F: Future>(future: F) -> F::Output {
        async_std::task::block_on(future)
    }

    fn spawn(task: impl Future<Output = ()> + Send + 'static) {
        async_std::task::spawn_local(task);
    }

    fn adopt(socket: TcpStream) -> io::Result<Self::Tcp> {
        sansmux_async_std::tcp(socket.into())
    }

    async fn connect(server: SocketAddr) -> io::Result<Self::Tcp> {
        sansmux_async_std::tcp(async_std::net::TcpStream::connect(server).await?)
    }

    fn listen(listener: TcpListener) -> io::Result<Self::Listener> {
        Ok(listener.into())
    }

    async fn accept(listener: &Self::Listener) -> io::Result<Self::Tcp> {
        sansmux_async_std::tcp(listener.accept().await?.0)
    }
}
