//! The HTTP/2 machines against a scripted peer.

/// Runs each generic test once on a client and once on a server.
macro_rules! in_both_roles {
    ($($test:ident,)*) => {
        mod client {
            $(#[test] fn $test() { super::$test::<sansmux::http2::ClientSession>() })*
        }
        mod server {
            $(#[test] fn $test() { super::$test::<sansmux::http2::ServerSession>() })*
        }
    };
}

mod compression;
mod concurrency;
mod connect;
mod deadlines;
mod engine;
mod exchanges;
mod flow;
mod framing;
mod go_away;
mod guards;
mod keep_alive;
mod malformed;
mod preface;
mod priorities;
mod random;
mod settings;
mod states;
mod support;
mod work;
