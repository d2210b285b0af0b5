//! Whole clients and servers: pools, acceptors and what runs on them.

/// Makes a test of each scenario, which runs under every mix of link faults.
macro_rules! tests {
    ($($name:ident),+ $(,)?) => {
        sansmux_tests::scenarios!(simulated: $($name = super::$name),+);
    };
}

mod net;

mod acceptor;
mod chaos;
mod grpc;
mod pool;
mod retries;
mod services;
mod sniff;
