//! `GET /` many times through one pool, on any runtime.

use std::future::ready;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use futures::{StreamExt, TryStreamExt, stream};
use http::{Request, StatusCode};
use sansmux::blocking::Blocking;
use sansmux::http::{Client, Pool};
use sansmux::http2::{ClientSession, Config};
use sansmux::{Clock, PoolConfig, Task};

use crate::echo::Failure;
use crate::echo::completion::{self, Compio};
use crate::runtime::{Runtime, Spawn};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// What to ask of which server.
#[derive(Clone, Copy, Debug)]
pub struct Requests {
    /// The server's address.
    pub server: SocketAddr,
    /// How many requests to make.
    pub count: u64,
    /// How many of them run at once.
    pub concurrency: usize,
}

impl Requests {
    /// Runs them on one of the runtimes that have an adapter.
    pub async fn on<R: Runtime>(self) -> Result<(), Failure> {
        let connect = async || {
            let transport = R::connect(self.server).await?;
            Ok(Client::new(
                transport,
                R::Clock::default(),
                Config::default(),
            ))
        };
        self.run(connect, R::Clock::default(), R::spawn).await
    }

    /// Runs them over blocking sockets. smol's timers need no executor.
    pub fn on_threads(self) -> Result<(), Failure> {
        let connect = async || {
            let socket = smol::unblock(move || std::net::TcpStream::connect(self.server)).await?;
            let client = Blocking::http2_client(socket, Config::default())?;
            Ok((client.into_inner(), ready(())))
        };
        let spawn = |task| drop(std::thread::spawn(|| futures::executor::block_on(task)));
        futures::executor::block_on(self.run(connect, sansmux_smol::Clock::new(), spawn))
    }

    /// Runs them on compio, whose I/O tasks are not `Send` and so are spawned by `connect`.
    pub async fn on_compio(self) -> Result<(), Failure> {
        let connect = async || {
            let socket = compio::net::TcpStream::connect(self.server).await?;
            let ends = Client::with_port(ClientSession::new(Config::default()));
            Ok((completion::start(ends, socket), ready(())))
        };
        self.run(connect, sansmux_smol::Clock::new(), Compio::start)
            .await
    }

    async fn run<D: Future + Send + 'static>(
        self,
        connect: impl AsyncFnMut() -> io::Result<(Client, D)>,
        clock: impl Clock + Clone + Send + Sync + 'static,
        spawn: fn(Task),
    ) -> Result<(), Failure> {
        let (pool, keeper) = Pool::new(PoolConfig::default(), connect, clock, spawn);
        let all = stream::iter(0..self.count).map(Ok).try_for_each_concurrent(
            self.concurrency,
            async |number| {
                let got = self.get(&pool).await;
                got.map_err(|error| format!("request {number}: {error}"))
            },
        );
        match select(pin!(all), pin!(keeper)).await {
            Either::Left((outcome, _)) => outcome?,
            Either::Right(_) => return Err("the pool has stopped".into()),
        }
        // Every response is whole, so nothing hangs on how the server takes the close.
        let _ = pool.close(CLOSE_TIMEOUT).await;
        Ok(())
    }

    async fn get(self, pool: &Pool) -> Result<(), Failure> {
        let request = Request::get(format!("http://{}/", self.server)).body(String::new())?;
        let (head, mut body) = pool.request(request).await?.into_parts();
        if head.status != StatusCode::OK {
            return Err(format!("the status is {}", head.status).into());
        }
        while body.recv().await?.is_some() {}
        Ok(())
    }
}
