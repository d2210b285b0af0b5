//! What the tests, the demo and the `peer` program share.

pub mod echo;
pub mod runtime;
