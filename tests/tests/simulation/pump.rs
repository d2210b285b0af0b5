//! Does a machine's I/O one random step at a time, and asks it for work only when it `needs_poll`.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use sansmux::negotiate::{Negotiator, Plan, Step};
use sansmux::testing::{End, SimClock};
use sansmux::{Action, Clock, Error, Machine, Time, Transport};

use crate::api::Polled;
use crate::program::check_agreement;
use crate::setup::Dice;
use crate::world::World;

pub struct Pump {
    world: Rc<World>,
    transport: Box<dyn Transport>,
    clock: SimClock,
    buffer: Vec<u8>,
    action: Option<Action>,
    deadline: Option<Time>,
    input_ended: bool,
}

impl Pump {
    pub fn new(world: &Rc<World>, transport: impl Transport + 'static) -> Self {
        Self {
            world: world.clone(),
            transport: Box::new(transport),
            clock: world.sim.clock(),
            buffer: vec![0; 256 + world.setup.message / 2],
            action: None,
            deadline: None,
            input_ended: false,
        }
    }

    pub fn poll(&mut self, cx: &mut Context<'_>, machine: &mut dyn Machine) -> Polled<()> {
        if machine.needs_poll() || self.world.is_prodding() {
            if let Some(action) = machine.poll_action(self.clock.now()) {
                self.world.progress(&action);
                assert!(self.action.replace(action).is_none(), "two actions are out");
            }
            self.deadline = machine.deadline();
            if let Some(outcome) = machine.outcome() {
                return Poll::Ready(outcome);
            }
        }
        let mut steps = [Self::write, Self::read, Self::tick];
        if self.world.sim.one_in(2) {
            steps.swap(0, 1);
        }
        if steps.iter().any(|step| step(self, cx, machine).is_ready()) {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn write(&mut self, cx: &mut Context<'_>, machine: &mut dyn Machine) -> Poll<()> {
        let result = ready!(match &mut self.action {
            None => Poll::Pending,
            Some(Action::NeedFlush) => self.transport.poll_flush(cx),
            Some(Action::NeedShutdown) => self.transport.poll_shutdown(cx),
            Some(Action::NeedWrite(batch)) => {
                let slices: Vec<_> = batch.slices().map(IoSlice::new).collect();
                Poll::Ready(match ready!(self.transport.poll_write(cx, &slices)) {
                    Ok(0) => Err(io::ErrorKind::WriteZero.into()),
                    written => written.map(|count| batch.advance(count)),
                })
            }
        });
        let now = self.clock.now();
        match (result, self.action.take()) {
            (Err(error), _) => machine.write_failed(error.into()),
            (_, Some(Action::NeedWrite(batch))) => machine.write_done(now, batch),
            (_, Some(Action::NeedFlush)) => machine.flush_done(now),
            _ => machine.shutdown_done(now),
        }
        Poll::Ready(())
    }

    fn read(&mut self, cx: &mut Context<'_>, machine: &mut dyn Machine) -> Poll<()> {
        if self.input_ended {
            return Poll::Pending;
        }
        let result = ready!(self.transport.poll_read(cx, &mut self.buffer));
        self.input_ended = !matches!(result, Ok(1..));
        let now = self.clock.now();
        match result {
            Ok(0) => machine.receive_eof(),
            Ok(count) if self.world.sim.one_in(2) => machine.receive(now, &self.buffer[..count]),
            Ok(count) => {
                machine.receive_shared(now, self.world.model.lend(&self.buffer[..count]), count)
            }
            Err(error) => machine.read_failed(error.into()),
        }
        Poll::Ready(())
    }

    fn tick(&mut self, cx: &mut Context<'_>, machine: &mut dyn Machine) -> Poll<()> {
        ready!(
            self.deadline
                .map_or(Poll::Pending, |at| self.clock.poll_until(cx, at))
        );
        machine.tick(self.clock.now());
        self.deadline = machine.deadline();
        Poll::Ready(())
    }
}

/// Gives the transport back, with the surplus.
pub async fn negotiate(
    world: &Rc<World>,
    end: End,
    plan: &Plan,
) -> Result<(Box<dyn Transport>, Bytes), Error> {
    let (mut pump, mut negotiator) = (Pump::new(world, end), Negotiator::new(plan));
    poll_fn(|cx| pump.poll(cx, &mut negotiator)).await?;
    match negotiator.step()? {
        Poll::Ready(Step::Agreed(agreement)) => check_agreement(&agreement),
        step => panic!("a negotiation ends at {step:?}"),
    }
    Ok((pump.transport, negotiator.take_surplus()))
}
