//! Faults that users of multiplexers meet, one module for each kind, with no socket and no real time.
//!
//! A scenario is an async function of a [`Sim`](sansmux::testing::Sim). The macros make it a test
//! that runs under every mix of link faults. One that is generic over
//! [`Wire`](sansmux_tests::wire::Wire) runs on every wire.

/// Makes a test of each scenario that depends on yamux's frames or rules.
macro_rules! on_yamux {
    ($($name:ident),+ $(,)?) => {
        sansmux_tests::scenarios!(yamux_only: $($name = super::$name),+);
    };
}

/// Makes a test of each scenario that depends on HTTP/2's rules.
macro_rules! on_http2 {
    ($($name:ident),+ $(,)?) => {
        sansmux_tests::scenarios!(http2_only: $($name = super::$name),+);
    };
}

mod interrupt;
mod scripted;

mod accepting;
mod blocking;
mod closing;
mod credit;
mod evidence;
mod flush;
mod growth;
mod limits;
mod ordering;
mod runtime_quirks;
mod slow_peers;
mod timers;
mod truncation;
mod undelivered;
mod wakeups;
