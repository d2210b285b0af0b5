//! The default settings on links of many shapes, in fake time: throughput, latency, urgency and memory.
//!
//! `--nocapture` prints every figure. `SANSMUX_LINKS=a..b` picks the seeds of the random links.

mod latency;
mod memory;
mod one_end;
mod random;
mod records;
mod rig;
mod stock;
mod throughput;
mod urgency;
