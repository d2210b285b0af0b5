//! What makes the library fast, counted instead of timed: through the async handles and the driver,
//! with the default settings.

mod allocations;
mod echo;
mod idle;
mod links;
mod loopback;
mod polls;
mod refills;
mod requests;
mod rig;
mod tasks;
mod writes;
