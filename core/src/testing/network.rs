//! A simulation's links, and their transcript.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::string::String;
use std::vec::Vec;

use super::Faults;
use super::pipe::{Pipe, PipeState};
use super::time::Timeline;
use super::transcript::Transcript;

#[derive(Default)]
pub(super) struct Network {
    pipes: RefCell<Vec<Weak<RefCell<PipeState>>>>,
    pub(super) transcript: RefCell<Transcript>,
}

impl Network {
    /// The two directions of a new link.
    pub(super) fn add_link(&self, faults: Faults, timeline: &Rc<Timeline>) -> [Pipe; 2] {
        let mut pipes = self.pipes.borrow_mut();
        let link = [1, 2].map(|end| Pipe::new(pipes.len() + end, faults, timeline.clone()));
        pipes.extend(link.iter().map(|pipe| Rc::downgrade(&pipe.0)));
        link
    }

    pub(super) fn describe(&self) -> Vec<String> {
        self.pipes
            .borrow()
            .iter()
            .filter_map(|pipe| pipe.upgrade()?.borrow().describe())
            .collect()
    }
}
