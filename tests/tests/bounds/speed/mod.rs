//! What makes the library fast, counted instead of timed: through the async handles and the driver,
//! with the default settings.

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

mod allocations;
mod echo;
mod idle;
mod links;
mod loopback;
mod refills;
mod rig;
mod tasks;
mod writes;
