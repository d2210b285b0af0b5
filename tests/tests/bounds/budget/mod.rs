//! Connections that share a budget hold no more heap than that, plus a fixed amount each.

mod crowd;
mod honest;
mod host;
mod small_device;

use crate::formula::KIB;

/// The fixed amount for each connection.
const FIXED: usize = 16 * KIB;
