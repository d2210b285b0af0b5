//! The standard library, with shuttle's lock.

pub use std::*;

pub mod sync {
    pub use std::sync::*;

    pub use shuttle::sync::{Mutex, MutexGuard};
}
