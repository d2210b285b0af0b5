//! Tests with no runtime, socket or real clock. One seed gives one run, exactly.
//!
//! - [`explore()`] runs async code on a [`Sim`], which has an executor, a clock and in-memory links.
//! - A [`Pair`] connects two machines with no async at all.
//! - [`Faults`] and [`Pipe`] make a link misbehave.
//! - [`script`] has a peer for each wire that sends whatever frames a test gives it.
//! - [`conformance`] checks a port's own `Transport` and `Clock`.
//!
//! A hang is found without waiting, and [`Stuck`] says what each end waits for. A panic prints the
//! seed and the latest frames.

pub mod conformance;
mod executor;
mod explore;
mod faults;
mod link;
mod lock;
mod network;
mod pair;
mod pattern;
mod pipe;
mod random;
mod report;
pub mod script;
mod socket;
mod task;
#[cfg(test)]
mod tests;
mod time;
mod transcript;

pub use executor::Sim;
pub use explore::{explore, explore_mut};
pub use faults::Faults;
pub use link::{End, EndIo};
#[cfg(feature = "http")]
pub(crate) use network::elapsed;
pub(crate) use network::note_reset;
pub use pair::Pair;
pub use pattern::Pattern;
pub use pipe::Pipe;
pub use report::Stuck;
pub use task::Task;
pub use time::SimClock;
