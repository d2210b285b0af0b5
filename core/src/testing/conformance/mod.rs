//! Checks of a port's own [`Transport`] and [`Clock`].
//!
//! Await them in the `block_on` of the port's executor, since they need not be `Send`. A passing run takes
//! under a second of real time. A check that is left asleep fails after 5 s, by a thread of its own, so
//! it needs no working clock. Cancelling a check drops what it was given.
//!
//! ```
//! use sansmux::FuturesIo;
//! use sansmux::testing::conformance::{Nonconformance, check_wrapper};
//!
//! async fn futures_io_conforms() -> Result<(), Nonconformance> {
//!     check_wrapper(FuturesIo::new).await
//! }
//! ```

mod clock;
mod io;
mod transport;
mod watchdog;

use std::string::String;

pub use clock::check_clock;
pub use io::Io;
pub use transport::{check_sockets, check_wrapper};

#[cfg(doc)]
use crate::{Clock, Transport};

/// The rule that a transport or a clock broke, and how that showed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{rule}: {symptom}")]
pub struct Nonconformance {
    rule: &'static str,
    symptom: String,
}

/// The result of one check, with its symptom if it failed.
type CheckResult = Result<(), String>;

async fn check(
    rule: &'static str,
    check: impl Future<Output = CheckResult>,
) -> Result<(), Nonconformance> {
    let result = watchdog::watch(check).await;
    result.map_err(|symptom| Nonconformance { rule, symptom })
}

fn ensure(holds: bool, symptom: &str) -> CheckResult {
    if holds { Ok(()) } else { Err(symptom.into()) }
}
