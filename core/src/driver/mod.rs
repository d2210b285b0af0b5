//! The one async driver, and the handles that share its machine.

mod any_shared;
mod connection;
mod deferred;
mod halves;
mod handle;
#[cfg(feature = "http")]
pub mod http;
mod multiplexer;
mod negotiate;
mod negotiated;
mod pacing;
mod pump;
mod read_buffer;
mod reads;
#[cfg(feature = "testing")]
mod registry;
mod run;
mod shared;
mod stream;
mod timer;
mod transport;
mod wait_reset;
mod wakers;

pub use connection::Connection;
pub use halves::{RecvHalf, SendHalf};
pub use negotiated::Negotiated;
pub use run::Driver;
pub use stream::Stream;
pub use transport::{Clock, FuturesIo, Transport};
pub use wait_reset::WaitReset;
#[cfg(feature = "testing")]
pub(crate) use {
    pump::{ReadOutcome, WriteOutcome},
    read_buffer::ReadBuffer,
    registry::Registry,
};
