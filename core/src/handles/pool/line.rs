//! What a pool's callers share with its keeper: the connections, and the line of those who wait for one.
//!
//! No connection is called and no waker is run under the line's lock.

use std::collections::BTreeMap;
use std::format;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::vec::Vec;

use super::{PoolConfig, Pooled};
use crate::driver::{AnyClock, Clock};
use crate::error::{Cause, Error, ErrorKind, Origin};
use crate::handles::handle::Handle;
use crate::handles::lock::lock;
use crate::handles::stream::Stream;
use crate::time::Time;

pub(super) struct Line<M: Pooled> {
    pub(super) config: PoolConfig,
    state: Mutex<State<M>>,
}

struct State<M: Pooled> {
    /// The connections that take new streams, oldest first.
    serving: Arc<[Handle<M>]>,
    /// Those that only finish their streams.
    draining: Vec<Handle<M>>,
    waiters: BTreeMap<Ticket, Arc<Waiter<M>>>,
    last_ticket: Ticket,
    /// Why the latest attempt to connect has failed, until one succeeds.
    failure: Option<Error>,
    /// What every further call gets.
    closed: Option<Error>,
    keeper: Option<Waker>,
    has_keeper_come: bool,
}

/// A caller's place in the line, by the order of first calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket(u64);

/// What a caller keeps between its tries. A retry has the place of the first try, so that it is not turned away again
/// and again by a server that takes few requests on each connection.
#[derive(Default)]
pub(in crate::handles) struct Turn {
    ticket: Option<Ticket>,
    /// Replaces `wait_timeout`.
    pub(in crate::handles) deadline: Option<Time>,
}

struct Waiter<M: Pooled> {
    ticket: Ticket,
    request: Arc<M::Request>,
    answer: Mutex<Answer>,
}

enum Answer {
    Awaited(Option<Waker>),
    Given(Result<Stream, Error>),
    /// The caller has the answer, or has left.
    Over,
}

impl<M: Pooled> Line<M> {
    pub(super) fn new(config: PoolConfig) -> Self {
        let state = State {
            serving: Arc::new([]),
            draining: Vec::new(),
            waiters: BTreeMap::new(),
            last_ticket: Ticket::default(),
            failure: None,
            closed: None,
            keeper: None,
            has_keeper_come: false,
        };
        Self {
            config,
            state: Mutex::new(state),
        }
    }

    /// `None` if others wait, no connection has room, or the keeper has one to replace.
    pub(super) fn try_open(
        &self,
        request: &M::Request,
        turn: &mut Turn,
    ) -> Option<Result<Stream, Error>> {
        let mut state = lock(&self.state);
        let ticket = *turn.ticket.get_or_insert_with(|| {
            state.last_ticket.0 += 1;
            state.last_ticket
        });
        let is_free = state.waiters.is_empty() && state.closed.is_none();
        let serving = is_free.then(|| state.serving.clone());
        drop(state);
        let serving = serving.filter(|it| !it.iter().any(M::is_refusing))?;
        self.open_on_any(&serving, ticket, request)
    }

    /// Waits for the keeper to open the stream.
    pub(super) async fn wait(
        &self,
        request: &Arc<M::Request>,
        turn: &Turn,
        mut clock: AnyClock,
    ) -> Result<Stream, Error> {
        let deadline = turn
            .deadline
            .unwrap_or_else(|| clock.now() + self.config.wait_timeout);
        let place = self.join(turn.ticket.unwrap_or_default(), request)?;
        poll_fn(|cx| match place.waiter.poll(cx) {
            Poll::Pending => clock.poll_until(cx, deadline).map(|()| {
                place
                    .waiter
                    .leave()
                    .unwrap_or_else(|| Err(self.timed_out()))
            }),
            answer => answer,
        })
        .await
    }

    /// Fails the callers, closes the connections within `timeout`, and gives them.
    pub(super) fn close(&self, error: Error, timeout: Duration) -> Vec<Handle<M>> {
        let mut state = lock(&self.state);
        let error = state.closed.get_or_insert(error.retry_safe()).clone();
        let all = [&state.serving, &state.draining[..]].concat();
        let keeper = state.keeper.take();
        drop(state);
        self.fail_waiters(&error);
        keeper.into_iter().for_each(Waker::wake);
        for connection in &all {
            connection.shared.with_machine(|it| it.close(timeout));
        }
        all
    }

    /// Has the keeper woken by a new waiter or a close. False once the line is closed.
    pub(super) fn register_keeper(&self, cx: &Context<'_>) -> bool {
        let waker = cx.waker().clone();
        let mut state = lock(&self.state);
        state.has_keeper_come = true;
        let (_replaced, is_open) = (state.keeper.replace(waker), state.closed.is_none());
        drop(state);
        is_open
    }

    pub(super) fn publish(&self, serving: Arc<[Handle<M>]>, draining: Vec<Handle<M>>) {
        let mut state = lock(&self.state);
        let _replaced = (
            std::mem::replace(&mut state.serving, serving),
            std::mem::replace(&mut state.draining, draining),
        );
        drop(state);
    }

    pub(super) fn set_failure(&self, failure: Option<Error>) {
        let _replaced = std::mem::replace(&mut lock(&self.state).failure, failure);
    }

    /// Opens streams for the waiters in order, while there is room. True if any is left.
    pub(super) fn serve_waiters(&self) -> bool {
        loop {
            let state = lock(&self.state);
            let Some(waiter) = state.waiters.values().next().cloned() else {
                return false;
            };
            let serving = state.serving.clone();
            drop(state);
            if !waiter.answer(|| self.open_on_any(&serving, waiter.ticket, &waiter.request)) {
                return true;
            }
            self.remove(&waiter);
        }
    }

    pub(super) fn fail_waiters(&self, error: &Error) {
        let waiters = std::mem::take(&mut lock(&self.state).waiters);
        for waiter in waiters.into_values() {
            waiter.answer(|| Some(Err(error.clone())));
        }
    }

    /// Why callers have to wait, as an error of this kind.
    pub(super) fn unavailable(&self, kind: ErrorKind, outcome: &str) -> Error {
        let state = lock(&self.state);
        let (failure, count) = (state.failure.clone(), state.serving.len());
        let has_keeper_come = state.has_keeper_come;
        drop(state);
        let reason = match (&failure, count) {
            _ if !has_keeper_come => {
                format!("{outcome}: its future was never polled, so spawn that")
            }
            (Some(failure), 0) => format!("{outcome}: {failure}"),
            (None, 0) => format!("{outcome}: an attempt to connect is under way"),
            (Some(failure), _) => {
                format!(
                    "{outcome}: all {count} connections are at their stream limit, and {failure}"
                )
            }
            (None, _) => format!("{outcome}: all {count} connections are at their stream limit"),
        };
        let origin = failure.as_ref().map_or(Origin::Local, Error::origin);
        let error = Error::new(kind, origin, reason);
        error.with_cause(failure.map(Cause::new)).retry_safe()
    }

    fn timed_out(&self) -> Error {
        let limit = self.config.wait_timeout;
        let outcome = format!("the pool had no stream within {limit:?} (wait_timeout)");
        self.unavailable(ErrorKind::TimedOut, &outcome)
    }

    /// The connections that are always kept take turns. The others get only what those have no room for, so that they
    /// become idle when the load falls.
    fn open_on_any(
        &self,
        serving: &[Handle<M>],
        ticket: Ticket,
        request: &M::Request,
    ) -> Option<Result<Stream, Error>> {
        let (kept, extra) = serving.split_at(self.config.min_connections.min(serving.len()));
        let first = ticket.0.checked_rem(kept.len() as u64).unwrap_or(0);
        let (last, first) = kept.split_at(first as usize);
        let mut in_order = first.iter().chain(last).chain(extra);
        in_order.find_map(|connection| connection.open_if_room(|it| it.open_for(request)))
    }

    fn join(&self, ticket: Ticket, request: &Arc<M::Request>) -> Result<Place<'_, M>, Error> {
        let waiter = Arc::new(Waiter {
            ticket,
            request: request.clone(),
            answer: Mutex::new(Answer::Awaited(None)),
        });
        let mut state = lock(&self.state);
        if let Some(error) = &state.closed {
            return Err(error.clone());
        }
        let limit = self.config.max_waiting_opens;
        if state.waiters.len() >= limit {
            drop(state);
            let outcome = format!("{limit} callers already wait for the pool (max_waiting_opens)");
            return Err(self.unavailable(ErrorKind::LimitExceeded, &outcome));
        }
        // Behind others it changes nothing for the keeper.
        let keeper = state.waiters.is_empty().then(|| state.keeper.take());
        state.waiters.insert(ticket, waiter.clone());
        drop(state);
        keeper.flatten().into_iter().for_each(Waker::wake);
        Ok(Place { line: self, waiter })
    }

    /// A retry may have joined with the same ticket since.
    fn remove(&self, waiter: &Arc<Waiter<M>>) {
        let waiters = &mut lock(&self.state).waiters;
        if waiters
            .get(&waiter.ticket)
            .is_some_and(|it| Arc::ptr_eq(it, waiter))
        {
            waiters.remove(&waiter.ticket);
        }
    }
}

impl<M: Pooled> Waiter<M> {
    fn poll(&self, cx: &Context<'_>) -> Poll<Result<Stream, Error>> {
        let mut answer = lock(&self.answer);
        if let Answer::Awaited(waker) = &mut *answer {
            *waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        drop(answer);
        self.leave().map_or(Poll::Pending, Poll::Ready)
    }

    /// Takes the answer if there is one. None can be given afterwards.
    fn leave(&self) -> Option<Result<Stream, Error>> {
        let before = std::mem::replace(&mut *lock(&self.answer), Answer::Over);
        match before {
            Answer::Given(answer) => Some(answer),
            _ => None,
        }
    }

    /// False if it still waits. `make` runs under the waiter's lock, so that a caller who is told that nothing was sent
    /// cannot have a stream opened at the same time.
    fn answer(&self, make: impl FnOnce() -> Option<Result<Stream, Error>>) -> bool {
        let mut answer = lock(&self.answer);
        if let Answer::Awaited(waker) = &mut *answer {
            let Some(made) = make() else { return false };
            let waker = waker.take();
            *answer = Answer::Given(made);
            drop(answer);
            waker.into_iter().for_each(Waker::wake);
        }
        true
    }
}

/// Leaves the line when the caller's future ends or is dropped.
struct Place<'a, M: Pooled> {
    line: &'a Line<M>,
    waiter: Arc<Waiter<M>>,
}

impl<M: Pooled> Drop for Place<'_, M> {
    fn drop(&mut self) {
        self.line.remove(&self.waiter);
        self.waiter.leave();
    }
}
