//! What the applications do. Every task ends by itself once the peer's tasks have.

use std::fmt::Debug;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Context;
use std::time::Duration;

use sansmux::http2::Setting;
use sansmux::negotiate::Agreement;
use sansmux::{Error, ErrorKind, Urgency};

use crate::api::{Change, Connection, Polled, Stream};
use crate::model::Party;
use crate::reads::Read;
use crate::setup::{CLIENT, Dialect, Dice, KNOWN, Wire, http2_window};
use crate::world::World;

/// Longer than any run on a link that works.
pub const PATIENT: Duration = Duration::from_secs(3_600);

#[derive(Clone)]
pub struct Application {
    pub world: Rc<World>,
    pub side: usize,
    pub connection: Rc<dyn Connection>,
}

#[derive(Clone)]
struct Actor {
    world: Rc<World>,
    party: Rc<Party>,
}

impl Application {
    pub fn start(&self) {
        let (world, sim) = (&self.world, &self.world.sim);
        let opens = match (world.setup.wire, self.side) {
            (Wire::Yamux, _) => sim.random(4),
            (Wire::Http2, CLIENT) => 1 + sim.random(5),
            (Wire::Http2, _) => 0,
        };
        for _ in 0..opens {
            world.spawn(self.clone().open());
        }
        world.spawn(self.clone().administer());
    }

    pub async fn accept_all(self) {
        let world = &self.world;
        loop {
            let accept = world.wait(self.side, "accept", self.connection.accept());
            match world.or_cancel(accept).await {
                Some(Ok(Some(stream))) => {
                    let actor = self.actor(false);
                    actor.party.stream.replace(Some(stream));
                    world.model.check_accepted(&actor.party);
                    world.spawn(actor.run());
                }
                Some(Ok(None)) => {
                    return assert!(world.model.is_ending(), "accept ends for no reason");
                }
                Some(Err(error)) => return world.model.check_connection_failure(&error),
                None => {}
            }
            world.pause_at_work().await;
        }
    }

    pub fn change(&self, change: Change) {
        let world = &self.world;
        world.note(self.side, format_args!("{change:?}"));
        match change {
            Change::OwnLimit(limit) => {
                world.watcher.borrow_mut().senders[self.side].set_own_limit(limit)
            }
            Change::PeerLimit(_) if world.setup.wire == Wire::Yamux => {
                world.model.may_refuse.set(true)
            }
            Change::Abort => world.model.turn_rough(),
            _ => {}
        }
        self.connection.change(change);
    }

    pub fn close(&self, timeout: Duration) {
        self.world
            .note(self.side, format_args!("close within {timeout:?}"));
        self.world.model.is_closing.set(true);
        if timeout < PATIENT {
            self.world.model.turn_rough();
        }
        self.connection.start_close(timeout);
    }

    fn actor(&self, is_opener: bool) -> Actor {
        let world = self.world.clone();
        let len = if world.sim.one_in(8) {
            0
        } else {
            world.sim.size(world.setup.message)
        };
        let party = world.model.join(self.side, is_opener, len);
        Actor { world, party }
    }

    async fn open(self) {
        let world = &self.world;
        world.pause().await;
        world.pause().await;
        let (actor, at_once) = (self.actor(true), world.sim.one_in(6));
        let (party, number) = (&actor.party, actor.party.number);
        let open = world.wait(
            self.side,
            (number, "open"),
            self.connection.open(number % 3, at_once),
        );
        match world.or_cancel(open).await {
            Some(Ok(stream)) => {
                party.stream.replace(Some(stream));
                actor.run().await;
            }
            Some(Err(error)) if at_once && error.kind() == ErrorKind::LimitExceeded => {}
            Some(Err(error)) => world.model.check_failure(party, &error),
            None => party.has_reset.set(true),
        }
    }

    async fn administer(self) {
        let (world, sim) = (&self.world, &self.world.sim);
        let mut to_restore = Vec::new();
        for _ in 0..sim.random(7) {
            world.pause().await;
            match sim.random(40) {
                0 | 1 => self.close(PATIENT),
                2 if sim.one_in(2) => self.close(sim.millis(20)),
                2 => self.change(Change::Abort),
                3..8 => self.ping().await,
                8..24 => {
                    let limit = sim.pick(&[Change::OwnLimit, Change::PeerLimit]);
                    self.change(limit(sim.random(3) as u32));
                    to_restore.push(limit);
                }
                24..28 => self.change(Change::Setting(Setting::HeaderTableSize(
                    sim.pick(&[0, 60, 4096]),
                ))),
                28 => self.change(Change::Setting(Setting::MaxFrameSize(
                    sim.pick(&[1 << 14, 1 << 15]),
                ))),
                _ => {
                    let window = http2_window(sim, world.setup.message);
                    self.change(Change::Setting(Setting::InitialWindowSize(window)));
                }
            }
        }
        // A limit of 0 would leave the opens waiting for ever.
        for limit in to_restore {
            world.pause().await;
            self.change(limit(sim.size(4) as u32));
        }
    }

    async fn ping(&self) {
        let ping = self.world.wait(self.side, "ping", self.connection.ping());
        if let Some(Err(error)) = self.world.or_cancel(ping).await {
            self.world.model.check_connection_failure(&error);
        }
    }
}

impl Actor {
    async fn run(self) {
        let (world, party) = (&self.world, &self.party);
        if let Some(dialect) = world.setup.on_streams {
            let agreed = world.or_cancel(self.negotiate(dialect)).await;
            if !matches!(agreed, Some(Ok(()))) {
                self.check(agreed.unwrap_or(Ok(())));
                party.has_reset.set(true);
                party.id();
                return drop(party.stream.take());
            }
        }
        let reader = self.clone();
        world.spawn(async move {
            reader.read().await;
            reader.note("drops its receive half");
            reader.party.id();
            reader.party.with(|stream| stream.drop_recv());
        });
        self.check(self.write().await);
        self.note("drops its send half");
        world.model.drop_send(party);
    }

    async fn negotiate(&self, dialect: Dialect) -> Result<(), Error> {
        let (sim, party) = (&self.world.sim, &self.party);
        party.with(|stream| stream.send_head(party.number % 3))?;
        self.wait("head", |stream, cx| stream.poll_head(cx)).await?;
        party.will_disagree.set(party.is_opener && sim.one_in(6));
        let plan = if party.is_opener {
            dialect.dialer(sim, !party.will_disagree.get())
        } else {
            dialect.listener()
        };
        let plan = self.world.setup.with_time_for_the_budget(plan);
        party.id();
        let agreement = self
            .wait("negotiate", |stream, cx| stream.poll_negotiate(cx, &plan))
            .await?;
        if !party.will_disagree.get() {
            check_agreement(&agreement);
        }
        Ok(())
    }

    async fn write(&self) -> Result<(), Error> {
        let (world, sim, party) = (&self.world, &self.world.sim, &self.party);
        world.pause().await;
        if sim.one_in(30) {
            return Ok(());
        }
        party.with(|stream| stream.send_head(party.number % 3))?;
        while party.accepted.get() < party.payload.len() {
            match sim.random(60) {
                0 => self.reset(),
                1 => return Ok(()),
                2..8 => self.flush().await?,
                8..11 => {
                    let urgency = Urgency::new(sim.random(8) as u8)?;
                    party.with(|stream| stream.set_urgency(urgency));
                }
                _ => world.or_cancel(self.write_some()).await.unwrap_or(Ok(()))?,
            }
            world.pause().await;
        }
        if !sim.one_in(10) {
            self.note("finishes");
            party.with(|stream| stream.finish(sim.one_in(4)))?;
            party.finished.set(true);
        }
        match sim.random(12) {
            0 => {
                world.pause().await;
                self.reset();
            }
            1..5 => self.flush().await?,
            5 | 6 if party.finished.get() => {
                self.wait("ended", |stream, cx| stream.poll_ended(cx))
                    .await?
            }
            _ => world.pause().await,
        }
        Ok(())
    }

    async fn write_some(&self) -> Result<(), Error> {
        let (world, party) = (&self.world, &self.party);
        let rest = &party.payload[party.accepted.get()..];
        let data = &rest[..world.sim.size(world.setup.message).min(rest.len())];
        let count = if world.sim.one_in(2) {
            self.wait(("write", data.len()), |stream, cx| {
                stream.poll_write(cx, data)
            })
            .await?
        } else {
            let mut bytes = world.model.lend(data);
            self.wait(("send", data.len()), |stream, cx| {
                stream.poll_send(cx, &mut bytes)
            })
            .await?;
            data.len()
        };
        assert!(
            (1..=data.len()).contains(&count),
            "a write takes {count} bytes"
        );
        party.accepted.set(party.accepted.get() + count);
        Ok(())
    }

    async fn flush(&self) -> Result<(), Error> {
        let (world, party) = (&self.world, &self.party);
        let flush = self.wait("flush", |stream, cx| stream.poll_flush(cx));
        if world.or_cancel(flush).await.transpose()?.is_some() {
            let stats = party.stats().expect("the send half is held");
            let (accepted, finished) = (party.accepted.get(), party.finished.get());
            (world.watcher.borrow()).check_flushed(party.side, &stats, accepted, finished);
        }
        Ok(())
    }

    async fn read(&self) {
        let (world, sim, party) = (&self.world, &self.world.sim, &self.party);
        party.uses_buffered_reads.set(sim.one_in(2));
        world.pause().await;
        if sim.one_in(20) {
            return party.is_deaf.set(true);
        }
        if let Err(error) = self.wait("head", |stream, cx| stream.poll_head(cx)).await {
            return world.model.check_read_failure(party, &error);
        }
        let mut must_advance = false;
        loop {
            let is_buffered = party.uses_buffered_reads.get() && !must_advance;
            let read = Read::random(sim, world.setup.message, is_buffered);
            let call = self.wait(read, |stream, cx| stream.poll_read(cx, read));
            // Nobody can tell how much a skip that did not complete has dropped.
            let is_skip = matches!(read, Read::Skip(_));
            let answer = if is_skip {
                Some(call.await)
            } else {
                world.or_cancel(call).await
            };
            must_advance = matches!(answer, Some(Err(_)));
            match &answer {
                Some(Err(error)) if is_skip => return world.model.check_failure(party, error),
                Some(Err(error)) if !is_buffered => {
                    return world.model.check_read_failure(party, error);
                }
                Some(Err(error))
                    if !read.is_answered_by(error) || world.model.is_by_budget(error) => {}
                Some(answer) => world.model.check_read(party, read, answer),
                None => {}
            }
            match (answer, sim.random(120)) {
                (Some(Ok(None)), _) => return world.pause().await,
                (_, 0) => self.reset(),
                (_, 1 | 2) => return party.is_deaf.set(true),
                _ => world.pause().await,
            }
        }
    }

    fn reset(&self) {
        self.note("resets");
        self.party.reset();
    }

    fn check(&self, result: Result<(), Error>) {
        if let Err(error) = result {
            self.note(&error);
            self.world.model.check_failure(&self.party, &error);
        }
    }

    fn note(&self, what: impl Debug) {
        (self.world).note(
            self.party.side,
            format_args!("{:?}", (self.party.number, what)),
        );
    }

    async fn wait<T: Debug>(
        &self,
        what: impl Debug,
        mut poll: impl FnMut(&mut dyn Stream, &mut Context<'_>) -> Polled<T>,
    ) -> Result<T, Error> {
        let party = &self.party;
        let call = poll_fn(|cx| party.with(|stream| poll(stream, cx)));
        self.world
            .wait(party.side, (party.number, what), call)
            .await
    }
}

pub fn check_agreement(agreement: &Agreement) {
    let agreed = (agreement.protocol(), agreement.version().unwrap_or(KNOWN));
    assert_eq!(agreed, (KNOWN, KNOWN));
}
