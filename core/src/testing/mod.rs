//! Runs async code with no runtime, socket or real clock. One seed gives one run, exactly.

mod executor;
mod link;
mod pattern;
mod random;
mod task;
#[cfg(test)]
mod tests;
mod time;

pub use executor::{Sim, Stuck};
pub use link::{End, Faults, Pipe};
pub use pattern::Pattern;
pub use task::Task;
pub use time::SimClock;
