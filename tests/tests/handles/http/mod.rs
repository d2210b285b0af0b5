//! The async HTTP/2 handles as an application uses them, on the simulated link.

/// Makes a test of each scenario, which runs under every mix of link faults.
macro_rules! tests {
    ($($name:ident),+ $(,)?) => {
        sansmux_tests::scenarios!(simulated: $($name = super::$name),+);
    };
}

mod support;

mod bodies;
mod cancelling;
mod connection;
mod example;
mod expect_continue;
mod heads;
mod readiness;
mod tower;
mod tunnels;
