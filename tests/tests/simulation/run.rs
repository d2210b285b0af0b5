//! One run: connecting, breaking the link, and the accounts at the end.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{AbortHandle, abortable};
use sansmux::http2::Setting;
use sansmux::testing::{End, Pipe};
use sansmux::{Error, Negotiated, Transport};

use crate::api::Change;
use crate::program::{Application, PATIENT, check_agreement};
use crate::setup::{CLIENT, Dice, SERVER, Wire};
use crate::tap::Tap;
use crate::world::World;
use crate::{handles, port, pump};

/// How long a driver defers input, and then how long until it looks at the budget again.
const LONGEST_HOLD: Duration = Duration::from_secs(3 + 1);

/// Long enough for every default deadline to pass, and that of a close whose peer has gone silent.
const TIME_LIMIT: Duration = PATIENT.saturating_mul(2);

struct Run {
    world: Rc<World>,
    applications: RefCell<Vec<Application>>,
    acceptors: RefCell<Vec<AbortHandle>>,
    running: Cell<usize>,
    /// Nothing is left that a close could cut off.
    must_end_cleanly: Cell<bool>,
}

pub fn simulate(seed: u64, is_traced: bool) {
    let world = World::new(seed, is_traced);
    if is_traced {
        eprintln!("{:#?}", world.setup);
    }
    let sim = world.sim.clone();
    sim.set_time_limit(TIME_LIMIT);
    let run = Rc::new(Run {
        world,
        applications: RefCell::default(),
        acceptors: RefCell::default(),
        running: Cell::new(0),
        must_end_cleanly: Cell::new(false),
    });
    if let Err(stuck) = sim.run(run.main()) {
        panic!("the run hangs: {stuck}");
    }
}

impl Run {
    async fn main(self: Rc<Self>) {
        let (world, sim) = (&self.world, &self.world.sim);
        let (client, server) = sim.link(world.setup.faults(sim));
        for (side, end) in [(CLIENT, client), (SERVER, server)] {
            world.spawn(disturb(world.clone(), end.outgoing()));
            world.spawn(self.clone().connect(side, end));
        }
        let is_quiet = || world.watcher.borrow().is_quiet();
        let is_over = || world.model.is_ending() || is_quiet();
        world.supervise(is_over).await;
        // A full budget holds input and credit back behind a quiet wire, at one end and then at the other.
        for _ in 0..if world.setup.memory.is_some() { 3 } else { 0 } {
            sim.sleep(LONGEST_HOLD).await;
            world.supervise(is_over).await;
        }
        let mut closers = self.applications.borrow().clone();
        if !world.model.is_ending() {
            self.check_nothing_is_missing();
            if self.may_fill_connection() {
                self.fill_connection()
                    .await
                    .expect("an empty connection takes a stream");
                world.supervise(is_quiet).await;
                self.check_nothing_is_missing();
            }
            world.watcher.borrow().check_all_ended(&world.setup);
            self.must_end_cleanly.set(true);
            if sim.one_in(2) {
                closers.swap_remove(sim.random(2));
            }
        }
        closers
            .iter()
            .for_each(|application| application.close(PATIENT));
        world.supervise(|| self.running.get() == 0).await;
        self.check_nothing_is_missing();
    }

    async fn connect(self: Rc<Self>, side: usize, end: End) {
        let world = self.world.clone();
        let (inner, surplus) = match self.negotiate(side, end).await {
            Ok(negotiated) => negotiated,
            Err(error) => return assert!(world.model.is_rough(), "a negotiation fails: {error:?}"),
        };
        let tap = Tap {
            world: world.clone(),
            side,
            inner,
            surplus,
        };
        let start = if world.setup.through_driver {
            handles::start
        } else {
            port::start
        };
        let (connection, driver) = start(tap).expect("the settings are valid");
        let application = Application {
            world: world.clone(),
            side,
            connection,
        };
        application.start();
        if world.setup.wire == Wire::Yamux || side == SERVER {
            // Two at once, so that each has to pass on a wake-up that it does not use.
            for _ in 0..world.sim.size(2) {
                let (acceptor, handle) = abortable(application.clone().accept_all());
                world.sim.spawn(acceptor);
                self.acceptors.borrow_mut().push(handle);
            }
        }
        world.watch_backlog(&application.connection);
        self.applications.borrow_mut().push(application);
        self.running.set(self.running.get() + 1);
        world.sim.clone().spawn(async move {
            if let Err(error) = world.wait(side, "the connection", driver).await
                && !world.model.tells_of_refusal(side, &error)
            {
                assert!(
                    !self.must_end_cleanly.get(),
                    "an idle connection closes with {error:?}"
                );
                world.model.check_connection_failure(&error);
            }
            assert!(world.model.is_ending(), "the connection ends for no reason");
            self.running.set(self.running.get() - 1);
        });
    }

    async fn negotiate(&self, side: usize, end: End) -> Result<(Box<dyn Transport>, Bytes), Error> {
        let (world, sim) = (&self.world, &self.world.sim);
        let plan = match world.setup.on_transport {
            None => return Ok((Box::new(end), Bytes::new())),
            Some(dialect) if side == CLIENT => dialect.dialer(sim, true),
            Some(dialect) => dialect.listener(),
        };
        if !world.setup.through_driver {
            return pump::negotiate(world, end, &plan).await;
        }
        let negotiation = Negotiated::new(end, sim.clock(), &plan);
        let transport = world.wait(side, "negotiate", negotiation).await?;
        check_agreement(transport.agreement());
        Ok((Box::new(transport), Bytes::new()))
    }

    fn check_nothing_is_missing(&self) {
        for application in self.applications.borrow().iter() {
            let stats = application.connection.stats();
            let slots = [
                stats.own_streams,
                stats.peer_streams,
                stats.waiting_to_open,
                stats.waiting_for_accept,
            ];
            let bytes = [
                stats.queued_to_send,
                stats.queued_to_read,
                stats.window_growth,
            ];
            assert!(
                slots == [0; 4] && bytes == [0; 3],
                "something outlives its stream: {stats:?}"
            );
        }
        self.world.model.check_nothing_is_lent();
    }

    /// It takes many calls, so only where that is quick.
    fn may_fill_connection(&self) -> bool {
        let setup = &self.world.setup;
        let is_small = setup.ends.iter().all(|end| end.budget < 100_000);
        setup.wire == Wire::Http2 && is_small && setup.capacity > 4096 && setup.memory.is_none()
    }

    /// A grant can be put off, so only a stream that nobody reads shows to the byte how much of the
    /// connection's window is left.
    async fn fill_connection(&self) -> Result<(), Error> {
        let world = &self.world;
        self.acceptors.take().iter().for_each(AbortHandle::abort);
        let mut applications = self.applications.borrow().clone();
        applications.sort_by_key(|application| application.side);
        for application in &applications {
            application.change(Change::Setting(Setting::InitialWindowSize(1 << 20)));
        }
        let request = applications[CLIENT].connection.open(0, false).await?;
        let response = applications[SERVER].connection.accept().await?;
        let mut streams = [request, response.expect("the request arrives")];
        for stream in &mut streams {
            let mut bytes = world.model.lend(&[0; 100_000]);
            stream.send_head(0)?;
            poll_fn(|cx| stream.poll_send(cx, &mut bytes)).await?;
        }
        // An earlier stream's urgency can pace these for a moment.
        world.sim.sleep(Duration::from_secs(1)).await;
        world.supervise(|| world.watcher.borrow().is_quiet()).await;
        for (stream, end) in streams.iter_mut().zip(&world.setup.ends) {
            let arrived = stream.stats().map(|stats| stats.queued_to_read);
            assert_eq!(
                arrived,
                Some(end.budget.into()),
                "the connection's window has changed"
            );
        }
        streams[CLIENT].reset();
        Ok(())
    }
}

async fn disturb(world: Rc<World>, pipe: Pipe) {
    let sim = &world.sim;
    for _ in 0..sim.random(3) {
        let hold = sim.pick(&[Pipe::stall, Pipe::hold_flushes]);
        world.pause().await;
        hold(&pipe, true);
        sim.sleep(sim.millis(80)).await;
        hold(&pipe, false);
    }
    if !sim.one_in(16) {
        return;
    }
    for _ in 0..sim.size(16) {
        world.pause().await;
    }
    world.model.turn_rough();
    match sim.random(6) {
        0 => pipe.cut(Err(io::ErrorKind::ConnectionReset)),
        1 => pipe.write_zero(),
        2 => pipe.fail_writes(io::ErrorKind::BrokenPipe),
        // Only keep-alive finds a peer that has gone silent.
        3 if world.setup.ends.iter().all(|end| end.keeps_alive) => pipe.black_hole(),
        _ => pipe.cut(Ok(())),
    }
}
