//! The async HTTP/2 handles as an application uses them, on the simulated link.

/// Makes a test of each scenario, which runs under every mix of link faults.
macro_rules! tests {
    ($($name:ident),+ $(,)?) => {
        scenarios!(simulated: $($name = super::$name),+);
    };
}

#[macro_use]
#[expect(dead_code, unused_macros, reason = "the fault tests use the rest")]
#[path = "../faults/harness.rs"]
mod harness;
mod support;
#[expect(dead_code, reason = "the fault tests use the rest")]
#[path = "../faults/wire.rs"]
mod wire;

mod bodies;
mod cancelling;
mod connection;
mod heads;
mod tower;
mod tunnels;
