//! Faults that users of multiplexers meet, one module for each kind.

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
