//! The part of a simulation that its links share, and that can go to other threads.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::string::{String, ToString};
use std::sync::{Arc, Weak};
use std::vec::Vec;

use super::Faults;
use super::lock::Lock;
use super::pipe::{Pipe, PipeState};
use super::random::Random;
use super::time::Timeline;
use super::transcript::Transcript;
use crate::StreamId;

std::thread_local! {
    /// The network that has last got a link on this thread, or has last run on it.
    static CURRENT: RefCell<Weak<Network>> = const { RefCell::new(Weak::new()) };
}

pub(super) struct Network {
    pub(super) timeline: Arc<Timeline>,
    random: Lock<Random>,
    pipes: Lock<Vec<Weak<Lock<PipeState>>>>,
    pub(super) transcript: Lock<Transcript>,
}

impl Network {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            timeline: Arc::default(),
            random: Lock::new(Random::new(seed)),
            pipes: Lock::default(),
            transcript: Lock::default(),
        }
    }

    /// From now on, the machines of this thread tell this network why they reset streams.
    pub(super) fn make_current(self: &Arc<Self>) {
        CURRENT.set(Arc::downgrade(self));
    }

    pub(super) fn random(&self, bound: usize) -> usize {
        self.random.lock().below(bound)
    }

    /// The two directions of a new link.
    pub(super) fn add_link(self: &Arc<Self>, faults: Faults) -> [Pipe; 2] {
        self.make_current();
        let mut pipes = self.pipes.lock();
        let link = [1, 2].map(|end| Pipe::new(pipes.len() + end, faults, self.timeline.clone()));
        pipes.extend(link.iter().map(|pipe| Arc::downgrade(&pipe.0)));
        link
    }

    pub(super) fn describe(&self) -> Vec<String> {
        let pipes = self.pipes.lock();
        let describe = |pipe: &Weak<Lock<PipeState>>| pipe.upgrade()?.lock().describe();
        pipes.iter().filter_map(describe).collect()
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}

/// The fake time, if this thread has a simulation.
#[cfg(feature = "http")]
pub(crate) fn elapsed() -> Option<std::time::Duration> {
    let network = CURRENT.try_with(|current| current.borrow().upgrade());
    Some(network.ok()??.timeline.now())
}

/// No frame carries a reset's reason, so the machine that makes the frame leaves it here.
pub(crate) fn note_reset(id: StreamId, reason: &dyn Display) {
    if let Ok(Some(network)) = CURRENT.try_with(|current| current.borrow().upgrade()) {
        network
            .transcript
            .lock()
            .expect_reset(id.get(), reason.to_string());
    }
}
