//! One graceful shutdown for all connections of a `serve`.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::vec::Vec;

use crate::driver::{AnyClock, Clock};
use crate::error::Error;
use crate::handles::http::Server;
use crate::handles::lock::lock;
use crate::key::ConnectionId;
use crate::streams::Streams;
use crate::time::Time;

/// A connection that lost something in an [`Acceptor`](super::Acceptor)'s shutdown.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CutOff<P> {
    /// Its id, as its requests had it.
    pub connection_id: ConnectionId,
    /// The peer of its [`Incoming`](super::Incoming).
    pub peer: P,
    /// How many requests were unfinished. With none, the last responses are not known to have arrived.
    pub unfinished_requests: u64,
    /// How the connection ended.
    pub error: Error,
}

pub(super) struct Shutdown<P> {
    clock: AnyClock,
    state: Mutex<State<P>>,
}

struct State<P> {
    deadline: Option<Time>,
    members: BTreeMap<MemberId, Member>,
    last_id: MemberId,
    cut_off: Vec<CutOff<P>>,
    /// The task that waits for the last member to leave.
    waiter: Option<Waker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MemberId(u64);

#[derive(Clone)]
enum Member {
    Handshaking(Option<Waker>),
    Running(Server),
}

impl<P> Shutdown<P> {
    pub(super) fn new(clock: AnyClock) -> Self {
        let state = State {
            deadline: None,
            members: BTreeMap::new(),
            last_id: MemberId(0),
            cut_off: Vec::new(),
            waiter: None,
        };
        Self {
            clock,
            state: Mutex::new(state),
        }
    }

    pub(super) fn join(&self) -> MemberId {
        let mut state = lock(&self.state);
        state.last_id.0 += 1;
        let id = state.last_id;
        state.members.insert(id, Member::Handshaking(None));
        id
    }

    /// The deadline, for a member in its handshake. Until there is one, the start of the shutdown wakes the task.
    pub(super) fn watch(&self, id: MemberId, cx: &Context<'_>) -> Option<Time> {
        self.update(id, Member::Handshaking(Some(cx.waker().clone())))
    }

    /// A connection whose handshake ends during the shutdown still gets the requests that are on their way answered.
    pub(super) fn note_running(&self, id: MemberId, server: &Server) {
        if let Some(deadline) = self.update(id, Member::Running(server.clone())) {
            close(server, deadline.duration_since(self.clock.now()));
        }
    }

    pub(super) fn leave(&self, id: MemberId, loss: Option<CutOff<P>>) {
        let mut state = lock(&self.state);
        let _member = state.members.remove(&id);
        if state.deadline.is_some() {
            state.cut_off.extend(loss);
        }
        let waiter = state.members.is_empty().then(|| state.waiter.take());
        drop(state);
        waiter.flatten().into_iter().for_each(Waker::wake);
    }

    /// Only the first call counts.
    pub(super) fn start(&self, timeout: Duration) {
        let deadline = self.clock.now() + timeout;
        let mut state = lock(&self.state);
        if state.deadline.is_some() {
            return;
        }
        state.deadline = Some(deadline);
        let members: Vec<Member> = state.members.values().cloned().collect();
        drop(state);
        for member in members {
            match member {
                Member::Handshaking(waker) => waker.into_iter().for_each(Waker::wake),
                Member::Running(server) => close(&server, timeout),
            }
        }
    }

    pub(super) async fn finish(&self) -> Vec<CutOff<P>> {
        poll_fn(|cx| {
            let mut waker = Some(cx.waker().clone());
            let mut state = lock(&self.state);
            if state.members.is_empty() {
                return Poll::Ready(std::mem::take(&mut state.cut_off));
            }
            std::mem::swap(&mut state.waiter, &mut waker);
            Poll::Pending
        })
        .await
    }

    fn update(&self, id: MemberId, member: Member) -> Option<Time> {
        let mut state = lock(&self.state);
        let (_replaced, deadline) = (state.members.insert(id, member), state.deadline);
        drop(state);
        deadline
    }
}

fn close(server: &Server, timeout: Duration) {
    server.handle.shared.with_machine(|it| it.close(timeout));
}

/// Starts the shutdown with this timeout when it is dropped.
pub(super) struct StartOnDrop<'a, P>(pub(super) &'a Shutdown<P>, pub(super) Duration);

impl<P> Drop for StartOnDrop<'_, P> {
    fn drop(&mut self) {
        self.0.start(self.1);
    }
}
