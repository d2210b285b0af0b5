//! Whatever a peer does, memory stays within the formula of docs/memory.md and work stays linear.
//!
//! The allocator counts for each thread, so these tests run side by side.

/// Makes a test on each wire of each function that is generic over [`wire::Wire`].
macro_rules! on_every_wire {
    ($($name:ident),+ $(,)?) => {
        mod on_yamux {
            $(#[test] fn $name() { super::$name::<sansmux::yamux::Session>() })+
        }
        mod on_http2 {
            $(#[test] fn $name() { super::$name::<sansmux::http2::ServerSession>() })+
        }
    };
}

mod cost;
mod floods;
mod formula;
mod honest;
mod peer;
mod reads;
mod spare;
mod speed;
mod streams;
mod wire;
