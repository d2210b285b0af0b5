//! The one async driver. It reaches a connection only through the public [`Port`](crate::Port).

mod any_clock;
mod negotiated;
mod pump;
mod read_buffer;
mod run;
mod sleep;
mod start;
mod task;
mod timer;
mod transport;

pub(crate) use any_clock::AnyClock;
pub use negotiated::Negotiated;
#[cfg(any(feature = "blocking", feature = "testing"))]
pub(crate) use pump::ReadOutcome;
#[cfg(feature = "testing")]
pub(crate) use pump::WriteOutcome;
#[cfg(any(feature = "blocking", feature = "testing"))]
pub(crate) use read_buffer::ReadBuffer;
pub use run::Driver;
#[cfg(feature = "blocking")]
pub(crate) use sleep::timed_out;
pub use sleep::{sleep, timeout};
pub(crate) use task::Spawner;
pub use task::Task;
#[cfg(feature = "blocking")]
pub(crate) use timer::{CATCH_UP, LATE};
pub use transport::{Clock, FuturesIo, Transport};
