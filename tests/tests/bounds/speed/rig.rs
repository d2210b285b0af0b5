//! Two ends that take turns, so that each is charged with its own allocations and writes.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use allocation_counter::measure;
use sansmux::{RecvHalf, Stream};
use sansmux_tests::handle_wire::{Halves, HandleWire, Incoming, Role};

use super::loopback::{ManualClock, Socket};
use super::tasks::Tasks;

const TURN: Duration = Duration::from_micros(50);

pub struct Rig<W> {
    pub client: End<W>,
    pub server: End<W>,
}

pub struct End<W> {
    pub handle: W,
    pub tasks: Tasks,
    socket: Socket,
    clock: ManualClock,
    heap: i64,
    allocations: u64,
}

/// What an end holds now, and what it has done since its start.
#[derive(Clone, Copy)]
pub struct Counts {
    pub heap: i64,
    pub allocations: u64,
    pub writes: u64,
    pub polls: u64,
}

impl<W: HandleWire> Rig<W> {
    /// A connection that is through its handshake.
    pub fn new() -> Self {
        let [near, far] = Socket::pair();
        let mut rig = Self {
            client: End::new(Role::Client, near),
            server: End::new(Role::Server, far),
        };
        rig.settle();
        rig
    }

    pub fn raise_stream_limits(&mut self, streams: usize) {
        let limit = u32::try_from(streams).unwrap();
        let (client, server) = (self.client.handle.clone(), self.server.handle.clone());
        (self.client.tasks).spawn(async move { client.set_max_own_streams(limit) });
        (self.server.tasks).spawn(async move { server.set_max_peer_streams(limit) });
        self.settle();
    }

    /// Opens and accepts streams, and gives the client's and the server's end of each.
    pub fn streams(&mut self, count: usize) -> Vec<(Stream, Stream)> {
        let [opened, accepted] = [(); 2].map(|()| Rc::new(RefCell::new(Vec::with_capacity(count))));
        for _ in 0..count {
            let (client, opened) = (self.client.handle.clone(), Rc::clone(&opened));
            self.client.tasks.spawn(async move {
                let stream = whole(client.open().await.unwrap()).await;
                opened.borrow_mut().push(stream);
            });
        }
        let (server, into) = (self.server.handle.clone(), Rc::clone(&accepted));
        self.server.tasks.spawn(async move {
            for _ in 0..count {
                let stream = accept(&server).await;
                into.borrow_mut().push(stream);
            }
        });
        self.finish();
        let [opened, accepted] = [opened, accepted].map(|streams| {
            let mut streams = streams.take();
            streams.sort_by_cached_key(|stream| stream.stats().id);
            streams
        });
        opened.into_iter().zip(accepted).collect()
    }

    /// The client's and the server's.
    pub fn counts(&self) -> [Counts; 2] {
        [&self.client, &self.server].map(|end| Counts {
            heap: end.heap,
            allocations: end.allocations,
            writes: end.socket.writes(),
            polls: end.tasks.polls(),
        })
    }

    pub fn run_until(&mut self, is_done: impl Fn() -> bool) {
        while !is_done() {
            assert!(self.turn(), "every task waits");
        }
    }

    /// Runs every task but the drivers to its end.
    pub fn finish(&mut self) {
        self.settle();
        let left = [&self.client, &self.server].map(|end| end.tasks.unfinished());
        assert_eq!(left, [1, 1], "just the drivers should be left");
    }

    pub fn wait_seconds(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.wait(Duration::from_secs(1));
        }
    }

    /// Timers that fall within `duration` fire together.
    pub fn wait(&mut self, duration: Duration) {
        self.advance(duration);
        self.settle();
    }

    fn settle(&mut self) {
        while self.turn() {}
    }

    fn turn(&mut self) -> bool {
        self.advance(TURN);
        self.client.run() | self.server.run()
    }

    fn advance(&self, duration: Duration) {
        self.client.clock.advance(duration);
        self.server.clock.advance(duration);
    }
}

impl<W: HandleWire> End<W> {
    fn new(role: Role, socket: Socket) -> Self {
        let clock = ManualClock::default();
        let mut started = None;
        let cost = measure(|| started = Some(W::start(role, socket.clone(), clock.clone())));
        let (handle, driver) = started.unwrap();
        // A spawned driver lives on the heap.
        let heap = cost.bytes_current + size_of_val(&driver) as i64;
        let mut tasks = Tasks::default();
        tasks.spawn(async move { driver.await.unwrap() });
        Self {
            handle,
            tasks,
            socket,
            clock,
            heap,
            allocations: cost.count_total,
        }
    }

    fn run(&mut self) -> bool {
        let mut ran = false;
        let cost = measure(|| ran = self.tasks.run());
        self.heap += cost.bytes_current;
        self.allocations += cost.count_total;
        ran
    }
}

pub async fn accept(server: &impl HandleWire) -> Stream {
    whole(server.accept().await.unwrap().unwrap()).await
}

/// On HTTP/2 a client waits here for the head of the response.
pub async fn whole(halves: Halves) -> Stream {
    Stream::from_halves(halves.tx, body(halves.rx).await)
}

pub async fn body(incoming: Incoming) -> RecvHalf {
    match incoming {
        Incoming::Awaited(response) => response.await.unwrap().into_body(),
        Incoming::Here(half) => half,
    }
}
