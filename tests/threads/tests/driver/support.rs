use std::pin::pin;
use std::task::{Context, Poll, Waker};

use sansmux::{Connection, Driver, Error, Stream, yamux};
use shuttle::future::block_on;
use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::thread::{self, JoinHandle};
use shuttle::{Config, FailurePersistence, Runner};

use crate::link::{End, StoppedClock, link};

const SEED: u64 = 1;

/// Runs `scenario` under schedules that switch anywhere, and under ones that hold a thread back for long.
pub fn explore(scenario: fn()) {
    let schedules = std::env::var("SANSMUX_SCHEDULES").map_or(200, |count| count.parse().unwrap());
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    config.failure_persistence = FailurePersistence::Print;
    Runner::new(
        RandomScheduler::new_from_seed(SEED, schedules),
        config.clone(),
    )
    .run(scenario);
    Runner::new(PctScheduler::new_from_seed(SEED, 4, schedules), config).run(scenario);
}

/// Runs `future` on a thread of its own.
pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    thread::spawn(|| block_on(future))
}

/// Polls `future` a few times with a waker that does nothing, and drops it.
pub fn cancel<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    for _ in 0..thread_rng().gen_range(1..4) {
        if let Poll::Ready(output) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return Some(output);
        }
    }
    None
}

pub struct Drivers([JoinHandle<Result<(), Error>>; 2]);

impl Drivers {
    pub fn start(drivers: [Driver<End, StoppedClock>; 2]) -> Self {
        Self(drivers.map(spawn))
    }

    /// Waits for both to end with nothing cut off.
    pub fn join(self) {
        for driver in self.0 {
            driver.join().unwrap().unwrap();
        }
    }
}

/// A client and a server, and their drivers in that order.
pub fn connect(config: yamux::Config) -> (Connection, Connection, [Driver<End, StoppedClock>; 2]) {
    let (near, far) = link();
    let (client, client_driver) = Connection::client(near, StoppedClock, config.clone());
    let (server, server_driver) = Connection::server(far, StoppedClock, config);
    (client, server, [client_driver, server_driver])
}

/// Writes wait after a few bytes, and opens after one stream.
pub fn tight() -> yamux::Config {
    let config = yamux::Config::default().max_own_streams(1);
    config.watermarks(2, 4).unwrap()
}

pub async fn accept(connection: &Connection) -> Stream {
    connection.accept().await.unwrap().unwrap()
}
