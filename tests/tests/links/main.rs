//! The default settings on links of many shapes, in fake time: throughput, latency, urgency and memory.
//!
//! `--nocapture` prints every figure. `SANSMUX_LINKS=a..b` picks the seeds of the random links.

mod latency;
mod memory;
mod random;
mod rig;
mod throughput;
mod urgency;
