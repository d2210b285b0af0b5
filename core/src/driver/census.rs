//! Lets a simulation find the connections that were made on its thread, to say what they wait for.

use std::cell::RefCell;
use std::rc::{self, Rc};
use std::string::String;
use std::sync::{Arc, Weak};
use std::vec::Vec;

use super::multiplexer::Multiplexer;
use super::shared::{AnyShared, Shared};
use crate::machine::Waiters;

type Members = RefCell<Vec<Weak<Shared<dyn Multiplexer>>>>;

std::thread_local! {
    static CURRENT: RefCell<rc::Weak<Members>> = const { RefCell::new(rc::Weak::new()) };
}

#[derive(Default)]
pub(crate) struct Census(Rc<Members>);

impl Census {
    pub(crate) fn make_current(&self) {
        CURRENT.set(Rc::downgrade(&self.0));
    }

    pub(crate) fn describe(&self) -> Vec<String> {
        let describe = |shared: AnyShared| {
            shared.call(|state, _| {
                let text = state
                    .machine
                    .describe(Waiters(&|index| state.wakers.describe_halves(index)));
                (state.wakers.describe_topics()).fold(text, |text, line| text + "\n    " + line)
            })
        };
        self.0
            .borrow()
            .iter()
            .filter_map(Weak::upgrade)
            .map(describe)
            .collect()
    }
}

pub(super) fn enroll(shared: &AnyShared) {
    if let Ok(Some(members)) = CURRENT.try_with(|current| current.borrow().upgrade()) {
        let mut members = members.borrow_mut();
        members.retain(|member| member.strong_count() > 0);
        members.push(Arc::downgrade(shared));
    }
}
