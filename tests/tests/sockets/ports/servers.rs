//! An echo server for one connection on each port.

use std::io::Write;
use std::net::TcpStream;
use std::sync::{Once, mpsc};
use std::thread;
use std::time::Duration;

use futures::executor::LocalPool;
use futures::join;
use futures::task::LocalSpawnExt;
use sansmux::blocking::Blocking;
use sansmux::http2::ServerSession;
use sansmux::yamux::Session;
use sansmux::{Connection, Error, http, http2, yamux};
use sansmux_smol::Clock;
use sansmux_tests::echo::{self, Protocol, blocking, completion::Compio};
use sansmux_tests::examples::{completion, local::LocalTcp};
use smol::channel;

use crate::ports::PATIENCE;

pub type Port = fn(Config, TcpStream, Control);

pub enum Config {
    Yamux(yamux::Config),
    Http2(http2::Config),
}

/// The test's end of a running server.
pub struct Server {
    aborts: channel::Sender<()>,
    outcome: mpsc::Receiver<Result<(), Error>>,
}

/// The server's end.
pub struct Control {
    aborts: channel::Receiver<()>,
    outcome: mpsc::Sender<Result<(), Error>>,
}

impl Server {
    pub fn start(port: Port, wire: Protocol, socket: TcpStream, stall_timeout: Duration) -> Self {
        // No other deadline may end the connection in place of the one under test.
        macro_rules! config {
            ($wire:ident) => {
                ($wire::Config::default()
                    .no_keep_alive()
                    .stall_timeout(stall_timeout))
                .unwrap()
            };
        }
        let config = match wire {
            Protocol::Http2 => Config::Http2(config!(http2)),
            _ => Config::Yamux(config!(yamux)),
        };
        let ((abort, aborts), (report, outcome)) = (channel::unbounded(), mpsc::channel());
        let control = Control {
            aborts,
            outcome: report,
        };
        thread::spawn(move || port(config, socket, control));
        Self {
            aborts: abort,
            outcome,
        }
    }

    pub fn abort(&self) {
        self.aborts.try_send(()).unwrap();
    }

    pub fn outcome(&self) -> Result<(), Error> {
        (self.outcome.recv_timeout(PATIENCE)).expect("the connection ends")
    }
}

impl Control {
    /// Lasts as long as the test, so that it is the port that frees the socket and not the runtime's end.
    async fn supervise(self, run: impl Future<Output = Result<(), Error>>, abort: impl Fn()) {
        let obey = async {
            while self.aborts.recv().await.is_ok() {
                abort();
            }
        };
        let _ = join!(obey, async { self.outcome.send(run.await) });
    }
}

pub fn blocking(config: Config, socket: TcpStream, control: Control) {
    let supervise = |run: &(dyn Fn() -> Result<(), Error> + Sync), abort: &dyn Fn()| {
        thread::scope(|scope| {
            scope.spawn(|| control.outcome.send(run()));
            while control.aborts.recv_blocking().is_ok() {
                abort();
            }
        });
    };
    match config {
        Config::Yamux(config) => {
            let server = Blocking::server(socket, config).unwrap();
            supervise(&|| blocking::answer_streams(&server, None), &|| {
                server.abort()
            });
        }
        Config::Http2(config) => {
            let server = Blocking::http2_server(socket, config).unwrap();
            supervise(&|| blocking::answer_requests(&server), &|| server.abort());
        }
    }
}

pub fn completion(config: Config, socket: TcpStream, control: Control) {
    compio_runtime().block_on(async {
        let socket = compio::net::TcpStream::from_std(socket).unwrap();
        match config {
            Config::Yamux(config) => {
                let (server, port) = Connection::with_port(Session::server(config));
                let run = control.supervise(completion::run(port, socket), || server.abort());
                join!(run, echo::yamux::answer_all::<Compio>(&server, None));
            }
            Config::Http2(config) => {
                let (server, port) = http::Server::with_port(ServerSession::new(config));
                let run = control.supervise(completion::run(port, socket), || server.abort());
                join!(run, echo::http2::answer_all::<Compio>(&server));
            }
        }
    });
}

fn compio_runtime() -> compio::runtime::Runtime {
    static NOTICE: Once = Once::new();
    let runtime = compio::runtime::Runtime::new().unwrap();
    if !runtime.driver_type().is_iouring() {
        let is_required = std::env::var_os("REQUIRE_IO_URING").is_some();
        assert!(
            !is_required,
            "REQUIRE_IO_URING is set, and compio runs without it"
        );
        // The test harness would hide an `eprintln!`.
        let notice = b"NOT TESTED: io_uring is not available here, so compio runs without it\n";
        NOTICE.call_once(|| std::io::stderr().write_all(notice).unwrap());
    }
    runtime
}

pub fn local(config: Config, socket: TcpStream, control: Control) {
    let mut pool = LocalPool::new();
    let (transport, spawner) = (LocalTcp::new(socket).unwrap(), pool.spawner());
    match config {
        Config::Yamux(config) => {
            let (server, driver) = Connection::server(transport, Clock::new(), config);
            let accept = async {
                while let Ok(Some(stream)) = server.accept().await {
                    let (send, recv) = stream.into_split();
                    let echo = async { drop(echo::echo(send, recv).await) };
                    spawner.spawn_local(echo).unwrap();
                }
            };
            pool.run_until(async { join!(accept, control.supervise(driver, || server.abort())) });
        }
        Config::Http2(config) => {
            let (server, driver) = http::Server::new(transport, Clock::new(), config);
            let accept = async {
                while let Ok(Some((request, responder))) = server.accept().await {
                    let echo = async { drop(echo::http2::answer(request, responder).await) };
                    spawner.spawn_local(echo).unwrap();
                }
            };
            pool.run_until(async { join!(accept, control.supervise(driver, || server.abort())) });
        }
    }
}
