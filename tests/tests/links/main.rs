//! The default settings on links of many shapes, in fake time: throughput, latency, urgency and memory.
//!
//! `--nocapture` prints every figure. `SANSMUX_LINKS=a..b` picks the seeds of the random links.

/// Makes a test on each wire of each function that is generic over [`sansmux_tests::handle_wire::HandleWire`].
macro_rules! on_every_handle {
    ($($name:ident),+ $(,)?) => {
        mod on_yamux {
            $(#[test] fn $name() { super::$name::<sansmux::Connection>() })+
        }
        mod on_http2 {
            $(#[test] fn $name() { super::$name::<sansmux_tests::handle_wire::Http>() })+
        }
    };
}

mod latency;
mod memory;
mod random;
mod rig;
mod throughput;
mod urgency;
