//! Runs scenarios, connects pairs and moves checked payloads.

use std::fmt::Debug;
use std::time::Duration;

use bytes::Bytes;
use futures::AsyncReadExt;
use sansmux::testing::{End, Faults, Pattern, Pipe, Sim, Task, explore};
use sansmux::{Error, ErrorKind, Origin, SendHalf, http2};

pub use crate::handle_wire::Halves;
use crate::handle_wire::{HandleWire, Http, Incoming, Role};

/// A kibibyte.
pub const KIB: usize = 1024;
/// A mebibyte.
pub const MIB: usize = 1024 * KIB;
/// A second.
pub const SECOND: Duration = Duration::from_secs(1);
/// Longer than any of the library's default timeouts.
pub const HOUR: Duration = Duration::from_secs(3600);

/// Makes a module with a test for each scenario.
#[macro_export]
macro_rules! scenarios {
    ($module:ident: $($name:ident = $scenario:expr),+) => {
        mod $module {
            $(#[test]
            fn $name() {
                $crate::harness::run($scenario);
            })+
        }
    };
}

/// Makes a test of each scenario, for each wire.
#[macro_export]
macro_rules! on_every_wire {
    ($($name:ident),+ $(,)?) => {
        $crate::scenarios!(on_yamux: $($name = super::$name::<sansmux::Connection>),+);
        $crate::scenarios!(on_http2: $($name = super::$name::<$crate::handle_wire::Http>),+);
    };
}

/// Runs a scenario once for each mix of [`faults`], or for as many seeds as `FAULT_SEEDS` says.
///
/// The clock stands still unless the scenario raises the time limit, so no timer can make up for a
/// lost wake-up or flush.
pub fn run<F: Future<Output = ()>>(scenario: impl Fn(Sim) -> F) {
    let seeds = std::env::var("FAULT_SEEDS").map_or(8, |count| count.parse().expect("FAULT_SEEDS"));
    explore(0..seeds, |sim| {
        sim.set_time_limit(Duration::ZERO);
        scenario(sim)
    });
}

/// The link faults that go with the seed.
pub fn faults(sim: &Sim) -> Faults {
    let bit = |index: u32| sim.seed() >> index & 1 == 1;
    Faults::default()
        .vectored(bit(0))
        .short_io(bit(1))
        .pending(bit(2))
}

/// The seed's faults on a link that is shaped like a socket, with these sizes in bytes.
pub fn socket(sim: &Sim, send_buffer: usize, bytes_per_second: u32) -> Faults {
    faults(sim)
        .send_buffer(send_buffer)
        .capacity(8 * KIB)
        .bandwidth(bytes_per_second)
}

/// The task that runs a driver.
pub type Driver = Task<Result<(), Error>>;

/// Two connected handles whose drivers are running. Pure machines use [`sansmux::testing::Pair`].
#[derive(Debug)]
pub struct HandlePair<W> {
    /// The simulation that runs both ends.
    pub sim: Sim,
    /// The end that opens streams.
    pub client: W,
    /// The end that accepts them.
    pub server: W,
    /// Ends with the client's outcome.
    pub client_driver: Driver,
    /// Ends with the server's outcome.
    pub server_driver: Driver,
    /// What the client writes to.
    pub to_server: Pipe,
    /// What the server writes to.
    pub to_client: Pipe,
}

impl<W: HandleWire> HandlePair<W> {
    /// Two ends with the default settings, on a link with the seed's [`faults`].
    pub async fn new(sim: &Sim) -> Self {
        Self::over(sim, faults(sim)).await
    }

    /// Like [`new`](Self::new), on a link with these faults.
    pub async fn over(sim: &Sim, faults: Faults) -> Self {
        Self::start(sim, faults, |role, end| W::start(role, end, sim.clock())).await
    }

    /// Two ends that `start` makes, on a link with these faults.
    pub async fn start<D: Future<Output = Result<(), Error>> + 'static>(
        sim: &Sim,
        faults: Faults,
        start: impl Fn(Role, End) -> (W, D),
    ) -> Self {
        let (near, far) = sim.link(faults);
        let (to_server, to_client) = (near.outgoing(), far.outgoing());
        let (client, client_driver) = start(Role::Client, near);
        let (server, server_driver) = start(Role::Server, far);
        let pair = Self {
            sim: sim.clone(),
            client,
            server,
            client_driver: sim.spawn(client_driver),
            server_driver: sim.spawn(server_driver),
            to_server,
            to_client,
        };
        sim.settle().await;
        pair
    }

    /// A new stream: the client's end and the server's.
    pub async fn stream(&self) -> (Halves, Halves) {
        let opened = self.client.open().await.unwrap();
        (opened, accept(&self.server).await)
    }

    /// Opens `count` streams, one after another.
    pub async fn streams(&self, count: usize) -> Vec<(Halves, Halves)> {
        let mut streams = Vec::new();
        for _ in 0..count {
            streams.push(self.stream().await);
        }
        streams
    }

    /// Checks that a new stream carries several windows both ways.
    pub async fn assert_alive(&self) {
        let (near, far) = self.stream().await;
        self.sim.spawn(echo(far));
        round_trip(&self.sim, near, 99, 600 * KIB).await;
    }

    /// Checks that neither end holds a stream or a byte once everything has run.
    pub async fn assert_nothing_held(&self) {
        self.sim.settle().await;
        assert_holds_nothing(&self.client);
        assert_holds_nothing(&self.server);
    }
}

impl HandlePair<Http> {
    /// Two ends with the same settings.
    pub async fn configured(sim: &Sim, config: http2::Config) -> Self {
        Self::configured_over(sim, config, faults(sim)).await
    }

    /// Like [`configured`](Self::configured), on a link with these faults.
    pub async fn configured_over(sim: &Sim, config: http2::Config, faults: Faults) -> Self {
        let start = |role, end| Http::configured(role, end, sim.clock(), config.clone());
        Self::start(sim, faults, start).await
    }
}

/// Settings whose connection window is no larger than one stream's.
pub fn one_window(size: usize) -> http2::Config {
    let size = size as u32;
    let config = http2::Config::default().stream_window(size, size);
    config.unwrap().receive_budget(size).unwrap()
}

/// Checks that an end holds no stream and no byte.
pub fn assert_holds_nothing(connection: &impl HandleWire) {
    let stats = connection.stats();
    assert_eq!(open_streams(connection), 0, "{stats:?}");
    assert_eq!(
        (stats.queued_to_send, stats.queued_to_read),
        (0, 0),
        "{stats:?}"
    );
}

/// How many streams an end holds, whoever opened them.
pub fn open_streams(connection: &impl HandleWire) -> usize {
    let stats = connection.stats();
    (stats.own_streams + stats.peer_streams) as usize
}

/// The next stream, which must come.
pub async fn accept(connection: &impl HandleWire) -> Halves {
    connection.accept().await.unwrap().unwrap()
}

/// `len` bytes of a pattern, from `offset` on.
pub fn payload(pattern: u64, offset: usize, len: usize) -> Bytes {
    Pattern::new(pattern).bytes(offset as u64, len).into()
}

/// Sends the first `len` bytes of a pattern, in pieces that line up with no frame or window.
pub async fn send(tx: &mut SendHalf, pattern: u64, len: usize) -> Result<(), Error> {
    const PIECE: usize = 20_011;
    for offset in (0..len).step_by(PIECE) {
        tx.send(payload(pattern, offset, PIECE.min(len - offset)))
            .await?;
    }
    Ok(())
}

/// Does a [`send`] that must succeed, and finishes.
pub async fn send_and_finish(mut tx: SendHalf, pattern: u64, len: usize) {
    send(&mut tx, pattern, len).await.unwrap();
    tx.finish().unwrap();
}

/// Sends a pattern until the stream stays unwritable, and returns how much it accepted.
pub async fn fill(sim: &Sim, tx: &mut SendHalf, pattern: u64) -> usize {
    const PIECE: usize = 16 * KIB;
    let mut accepted = 0;
    while let Some(sent) = sim
        .until_idle(tx.send(payload(pattern, accepted, PIECE)))
        .await
    {
        sent.unwrap();
        accepted += PIECE;
        assert!(accepted < 32 * MIB, "there is no back-pressure");
    }
    accepted
}

/// Reads and checks a pattern. Returns how many bytes came, and how they ended.
pub async fn receive(rx: &mut Incoming, pattern: u64) -> (usize, Result<(), Error>) {
    let mut offset = 0;
    loop {
        match rx.recv().await {
            Ok(Some(chunk)) => {
                let exact = Pattern::new(pattern).matches(offset as u64, &chunk);
                assert!(exact, "wrong bytes at {offset} of pattern {pattern}");
                offset += chunk.len();
            }
            ending => return (offset, ending.map(drop)),
        }
    }
}

/// Expects exactly `len` bytes and a clean end.
pub async fn expect_whole(rx: &mut Incoming, pattern: u64, len: usize) {
    let (received, ending) = receive(rx, pattern).await;
    assert!(ending.is_ok(), "{ending:?} after {received} bytes");
    assert_eq!(received, len);
}

/// Expects the same as [`expect_whole`], and takes `step` bytes after each `pause`.
pub async fn expect_slowly(
    sim: &Sim,
    rx: &mut Incoming,
    (pattern, len): (u64, usize),
    (step, pause): (usize, Duration),
) {
    let body = rx.body().await.unwrap();
    for offset in (0..len).step_by(step) {
        sim.sleep(pause).await;
        let expected = payload(pattern, offset, step.min(len - offset));
        let mut piece = vec![0; expected.len()];
        body.read_exact(&mut piece).await.unwrap();
        assert!(piece == expected, "wrong bytes at {offset}");
    }
    assert_eq!(body.recv().await.unwrap(), None);
}

/// Expects exactly `len` bytes and then an error.
pub async fn expect_cut(rx: &mut Incoming, pattern: u64, len: usize) -> Error {
    let (received, ending) = receive(rx, pattern).await;
    assert_eq!(received, len, "then {ending:?}");
    ending.expect_err("a cut-off stream looked whole")
}

/// Sends back what arrives and then finishes. Any error is a panic.
pub async fn echo(mut stream: Halves) {
    while let Some(chunk) = stream.rx.recv().await.unwrap() {
        stream.tx.send(chunk).await.unwrap();
    }
    stream.tx.finish().unwrap();
}

/// Spawns an [`echo`] for each stream, until no more can come.
pub async fn echo_every_stream(sim: Sim, server: impl HandleWire) {
    while let Ok(Some(stream)) = server.accept().await {
        sim.spawn(echo(stream));
    }
}

/// Sends from one task while another checks that the same bytes come back.
pub async fn round_trip(sim: &Sim, mut stream: Halves, pattern: u64, len: usize) {
    sim.spawn(send_and_finish(stream.tx, pattern, len));
    expect_whole(&mut stream.rx, pattern, len).await;
}

/// Starts `count` echoes at once, each in its own task, and waits for all.
pub async fn echo_many<W: HandleWire>(pair: &HandlePair<W>, count: u64, len: usize) {
    let sim = &pair.sim;
    sim.spawn(echo_every_stream(sim.clone(), pair.server.clone()));
    let call = |pattern| {
        let (handle, client) = (sim.clone(), pair.client.clone());
        sim.spawn(async move {
            let stream = client.open().await.unwrap();
            round_trip(&handle, stream, pattern, len).await;
        })
    };
    futures::future::join_all((0..count).map(call)).await;
}

/// Checks an error's kind and origin.
#[track_caller]
pub fn assert_cause(error: &Error, kind: ErrorKind, origin: Origin) {
    assert_eq!((error.kind(), error.origin()), (kind, origin), "{error}");
}

/// Checks that a call failed with this kind and origin.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T, Error>, kind: ErrorKind, origin: Origin) {
    assert_cause(&result.unwrap_err(), kind, origin);
}

/// The library's error inside one that came through the I/O traits.
pub fn inner(error: std::io::Error) -> Error {
    error.downcast().expect("the cause was lost")
}
