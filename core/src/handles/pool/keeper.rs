//! The task that makes, watches and retires a pool's connections.

use std::format;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::vec::Vec;

use super::Pooled;
use super::backoff::Backoff;
use super::line::Line;
use crate::driver::{AnyClock, Clock, Spawner};
use crate::error::{Cause, Error, ErrorKind, Origin};
use crate::handles::handle::Handle;
use crate::handles::wakers::Topic;
use crate::time::{Time, earliest};

/// How many times in `max_idle` the connections are looked at.
const IDLE_CHECKS: u32 = 4;

pub(super) struct Keeper<M: Pooled> {
    line: Arc<Line<M>>,
    clock: AnyClock,
    serving: Vec<Member<M>>,
    draining: Vec<Handle<M>>,
    /// The lists differ from those that the line has.
    has_changes: bool,
    backoff: Backoff,
    /// The end of the pause, from a failure until the next success.
    retry_at: Option<Time>,
    next_idle_check: Time,
}

struct Member<M: Pooled> {
    handle: Handle<M>,
    since: Time,
    /// When it was first seen with no stream, and how many it had had by then.
    idle: Option<(Time, u64)>,
}

/// The line is closed.
struct Stopped;

impl<M: Pooled> Keeper<M> {
    pub(super) fn new(line: Arc<Line<M>>, clock: AnyClock) -> Self {
        Self {
            backoff: Backoff::new(&line.config),
            line,
            clock,
            serving: Vec::new(),
            draining: Vec::new(),
            has_changes: false,
            retry_at: None,
            next_idle_check: Time::ZERO,
        }
    }

    /// Makes one attempt at a time, so that a burst of callers is no burst of connections.
    pub(super) async fn run<H, D: Future + Send + 'static>(
        mut self,
        mut connect: impl AsyncFnMut() -> io::Result<(H, D)>,
        to_handle: fn(H) -> Handle<M>,
        spawner: Spawner,
    ) {
        while poll_fn(|cx| self.poll_need(cx)).await.is_ok() {
            let started_at = self.clock.now();
            let deadline = started_at + self.line.config.connect_timeout;
            let mut handle = match self.meanwhile(deadline, connect()).await {
                Ok(Some(Ok((handle, driver)))) => {
                    spawner.spawn(async { drop(driver.await) });
                    to_handle(handle)
                }
                Ok(failed) => {
                    self.note_failed_attempt(failed.and_then(Result::err).map(Cause::from));
                    continue;
                }
                Err(Stopped) => return,
            };
            let greeting = poll_fn(|cx| M::poll_greeting(&mut handle, cx));
            match self.meanwhile(deadline, greeting).await {
                Ok(Some(Ok(()))) => self.add(handle, started_at),
                failed => {
                    handle.shared.abort("its pool has given it up");
                    let error = failed.ok().flatten().and_then(Result::err);
                    self.note_failed_attempt(error.map(Cause::new));
                }
            }
        }
    }

    /// Keeps the pool while `step` runs. `None` means that the deadline came first.
    async fn meanwhile<F: Future>(
        &mut self,
        deadline: Time,
        step: F,
    ) -> Result<Option<F::Output>, Stopped> {
        let mut step = pin!(step);
        poll_fn(|cx| {
            loop {
                self.keep(cx)?;
                if let Poll::Ready(output) = step.as_mut().poll(cx) {
                    return Poll::Ready(Ok(Some(output)));
                }
                if std::task::ready!(self.poll_timer(cx, Some(deadline))) >= deadline {
                    return Poll::Ready(Ok(None));
                }
            }
        })
        .await
    }

    /// Keeps the pool until it needs another connection, and may try for one.
    fn poll_need(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Stopped>> {
        loop {
            let has_waiters = self.keep(cx)?;
            let (config, count) = (&self.line.config, self.serving.len());
            let is_needed = (has_waiters && count < config.max_connections)
                || count < config.min_connections
                || (config.fails_fast && self.retry_at.is_some());
            if is_needed && self.retry_at.is_none() {
                return Poll::Ready(Ok(()));
            }
            let retry_at = self.retry_at.filter(|_| is_needed);
            let reached = std::task::ready!(self.poll_timer(cx, retry_at));
            if retry_at.is_some_and(|at| at <= reached) {
                return Poll::Ready(Ok(()));
            }
        }
    }

    /// Waits for `deadline` or the next idle check, which it makes. Gives the time that it has waited for.
    fn poll_timer(&mut self, cx: &mut Context<'_>, deadline: Option<Time>) -> Poll<Time> {
        let has_extra = self.serving.len() > self.line.config.min_connections;
        let check_at = has_extra.then_some(self.next_idle_check);
        let Some(at) = earliest([deadline, check_at]) else {
            return Poll::Pending;
        };
        std::task::ready!(self.clock.poll_until(cx, at));
        if check_at == Some(at) {
            self.retire_idle(self.clock.now().max(at));
        }
        Poll::Ready(at)
    }

    /// Follows the connections, and serves the waiters. True if any is left.
    fn keep(&mut self, cx: &Context<'_>) -> Result<bool, Stopped> {
        if !self.line.register_keeper(cx) {
            return Err(Stopped);
        }
        self.retire_draining(cx);
        if std::mem::take(&mut self.has_changes) {
            let serving = self.serving.iter().map(|it| it.handle.clone());
            self.line.publish(serving.collect(), self.draining.clone());
        }
        while self.line.serve_waiters() {
            let mut serving = self.serving.iter();
            if !serving.any(|it| it.handle.poll_room(cx).is_ready()) {
                return Ok(!self.fail_fast());
            }
        }
        Ok(false)
    }

    /// True if the waiters are failed.
    fn fail_fast(&self) -> bool {
        let config = &self.line.config;
        let kind = match self.retry_at {
            _ if !config.fails_fast => return false,
            Some(_) => ErrorKind::Transport,
            None if self.serving.len() >= config.max_connections => ErrorKind::LimitExceeded,
            None => return false,
        };
        let error = self.line.unavailable(kind, "the pool has no stream");
        self.line.fail_waiters(&error);
        true
    }

    fn add(&mut self, handle: Handle<M>, since: Time) {
        // Nobody would accept the peer's streams.
        handle.shared.with_machine(|it| it.set_max_peer_streams(0));
        self.serving.push(Member {
            handle,
            since,
            idle: None,
        });
        self.has_changes = true;
        self.retry_at = None;
        self.line.set_failure(None);
    }

    fn retire_draining(&mut self, cx: &Context<'_>) {
        for index in (0..self.serving.len()).rev() {
            let handle = &mut self.serving[index].handle;
            let draining = handle.poll_topic(cx, Topic::Draining, |it| it.machine.draining());
            // A peer that is only at its limit refuses too, and must not get connections without end.
            let may_give_up = self.draining.len() < self.line.config.max_connections;
            let reason = match draining {
                Poll::Ready(reason) => reason,
                Poll::Pending if may_give_up && M::is_refusing(handle) => {
                    Error::peer(ErrorKind::Refused, "the peer refuses new streams")
                }
                Poll::Pending => continue,
            };
            self.judge(index, reason);
            self.retire(index);
        }
        let count = self.draining.len();
        self.draining
            .retain_mut(|handle| handle.poll_closed(cx).is_pending());
        self.has_changes |= self.draining.len() < count;
    }

    /// A connection is replaced at once if the peer has ended it after some use. A server that hangs up at once, or
    /// turns every stream away, is tried no faster than one that is down.
    fn judge(&mut self, index: usize, reason: Error) {
        let member = &self.serving[index];
        let stats = member.handle.shared.with_machine(|it| it.stats());
        // The streams that a refusing peer has yet to answer prove nothing.
        let has_served = (reason.kind() != ErrorKind::Refused
            && stats.opened_streams > stats.turned_away_streams + stats.lost_streams)
            || self.clock.now().duration_since(member.since) > self.backoff.next();
        if has_served {
            self.backoff.reset();
            self.retry_at = None;
        }
        if !has_served || !matches!(reason.kind(), ErrorKind::Closed | ErrorKind::ConnectionLost) {
            let text = format!("the last connection ended: {reason}");
            let failure = Error::new(reason.kind(), reason.origin(), text);
            self.note_failure(failure.with_cause(Some(Cause::new(reason))));
        }
    }

    fn retire_idle(&mut self, now: Time) {
        let max_idle = self.line.config.max_idle;
        self.next_idle_check = now + max_idle / IDLE_CHECKS;
        for index in (self.line.config.min_connections..self.serving.len()).rev() {
            let member = &mut self.serving[index];
            let stats = member.handle.shared.with_machine(|it| it.stats());
            match member.idle {
                _ if stats.own_streams > 0 => member.idle = None,
                Some((since, opened)) if opened == stats.opened_streams => {
                    if now.duration_since(since) >= max_idle {
                        self.retire(index);
                    }
                }
                _ => member.idle = Some((now, stats.opened_streams)),
            }
        }
    }

    /// Its streams get as long as they need.
    fn retire(&mut self, index: usize) {
        let handle = self.serving.remove(index).handle;
        handle.shared.with_machine(|it| it.close(Duration::MAX));
        self.draining.push(handle);
        self.has_changes = true;
    }

    /// With no `cause`, the attempt has run out of time.
    fn note_failed_attempt(&mut self, cause: Option<Cause>) {
        let limit = self.line.config.connect_timeout;
        let (kind, reason) = match &cause {
            Some(cause) => (ErrorKind::Transport, format!("cannot connect: {cause}")),
            None => (
                ErrorKind::TimedOut,
                format!("cannot connect within {limit:?} (connect_timeout)"),
            ),
        };
        self.note_failure(Error::new(kind, Origin::Transport, reason).with_cause(cause));
    }

    fn note_failure(&mut self, failure: Error) {
        self.retry_at = Some(self.backoff.after_failure(self.clock.now()));
        self.line.set_failure(Some(failure));
    }
}

impl<M: Pooled> Drop for Keeper<M> {
    fn drop(&mut self) {
        let reason = "the pool's future was dropped";
        self.line
            .close(Error::local(ErrorKind::Aborted, reason), Duration::MAX);
    }
}
