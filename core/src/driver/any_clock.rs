//! A clock whose type does not show in the types that hold it.

use std::boxed::Box;
use std::task::{Context, Poll};

use super::transport::Clock;
use crate::time::Time;

pub(crate) struct AnyClock(Box<dyn Erased>);

trait Erased: Clock + Send + Sync {
    fn clone_boxed(&self) -> Box<dyn Erased>;
}

impl<C: Clock + Clone + Send + Sync + 'static> Erased for C {
    fn clone_boxed(&self) -> Box<dyn Erased> {
        Box::new(self.clone())
    }
}

impl AnyClock {
    pub(crate) fn new(clock: impl Clock + Clone + Send + Sync + 'static) -> Self {
        Self(Box::new(clock))
    }
}

impl Clone for AnyClock {
    fn clone(&self) -> Self {
        Self(self.0.clone_boxed())
    }
}

impl Clock for AnyClock {
    fn now(&self) -> Time {
        self.0.now()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        self.0.poll_until(cx, deadline)
    }

    fn yield_now(&mut self, cx: &mut Context<'_>) {
        self.0.yield_now(cx);
    }
}
