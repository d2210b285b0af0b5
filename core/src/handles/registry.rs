//! The connections created on a simulation's thread, so that a hang report can describe them.

use std::cell::RefCell;
use std::rc::{self, Rc};
use std::string::String;
use std::sync::{Arc, Weak};
use std::vec::Vec;

use super::any_shared::{AnyShared, HotCalls};
use crate::machine::Waiters;

type Connections = RefCell<Vec<Weak<dyn HotCalls>>>;

std::thread_local! {
    static CURRENT: RefCell<rc::Weak<Connections>> = const { RefCell::new(rc::Weak::new()) };
}

#[derive(Default)]
pub(crate) struct Registry {
    connections: Rc<Connections>,
}

impl Registry {
    /// From now on, connections created on this thread are added to this registry.
    pub(crate) fn make_current(&self) {
        CURRENT.set(Rc::downgrade(&self.connections));
    }

    /// What each live connection and its tasks are waiting for.
    pub(crate) fn describe(&self) -> Vec<String> {
        let connections = self.connections.borrow();
        connections
            .iter()
            .filter_map(Weak::upgrade)
            .map(|shared| describe(&shared))
            .collect()
    }
}

pub(super) fn describe(shared: &AnyShared) -> String {
    shared.call(|state, _| {
        let halves = |index| state.wakers.describe_halves(index);
        let mut text = state.machine.describe(Waiters(&halves));
        if !state.wakers.has_driver_come && state.machine.outcome().is_none() {
            text.push_str("\n    its driver was never polled: spawn it");
        }
        for line in state.wakers.describe_topics() {
            text.push_str("\n    ");
            text.push_str(line);
        }
        text
    })
}

/// Adds a connection to this thread's current registry, if there is one.
pub(super) fn register(shared: &AnyShared) {
    if let Ok(Some(connections)) = CURRENT.try_with(|current| current.borrow().upgrade()) {
        let mut connections = connections.borrow_mut();
        connections.retain(|connection| connection.strong_count() > 0);
        connections.push(Arc::downgrade(shared));
    }
}
