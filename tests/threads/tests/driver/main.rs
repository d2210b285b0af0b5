//! The driver and its handles, each on a thread of its own, under schedules that shuttle picks.
//!
//! No timer ever rings, so a lost wake leaves threads asleep, which shuttle reports as a deadlock.

mod cancelling;
mod dropping;
mod halves;
mod link;
mod pool;
mod support;
