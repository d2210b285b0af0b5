//! Tests that use the async handles and the driver on the kit: a seeded executor, a fake clock and
//! in-memory links.
//!
//! A scenario is an async function of a [`Sim`](sansmux::testing::Sim). The macros make it a test
//! that runs under every mix of link faults. One that is generic over
//! [`HandleWire`](sansmux_tests::handle_wire::HandleWire) runs on every wire.

mod budget;
mod buffered_reads;
mod faults;
mod http;
mod kit;
mod library;
mod many;
mod negotiation;
mod port;
