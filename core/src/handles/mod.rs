//! The async handles that share a machine, and the [`Port`] through which any I/O loop runs it.

mod any_shared;
mod connection;
mod deferred;
mod halves;
mod handle;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "driver")]
mod io;
mod lock;
mod multiplexer;
mod negotiate;
mod pacing;
#[cfg(feature = "driver")]
mod pool;
mod port;
mod reads;
#[cfg(feature = "testing")]
mod registry;
mod shared;
mod stream;
mod views;
mod wait_reset;
mod wakers;

pub use connection::Connection;
pub use halves::{RecvHalf, SendHalf};
#[cfg(feature = "driver")]
pub use pool::{Pool, PoolConfig};
pub use port::Port;
#[cfg(feature = "testing")]
pub(crate) use registry::Registry;
pub use stream::Stream;
pub use views::{BytesSink, BytesStream};
pub use wait_reset::WaitReset;
