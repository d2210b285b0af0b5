//! The allocator's counts. They move only in `sansmux-bench-counting`, which installs it: timed
//! runs have the system's allocator as it is.

use stats_alloc::INSTRUMENTED_SYSTEM;

pub fn is_counted() -> bool {
    let before = allocations();
    drop(std::hint::black_box(Box::new(0_u8)));
    allocations() > before
}

/// Growing a block counts as an allocation.
pub fn allocations() -> usize {
    let stats = INSTRUMENTED_SYSTEM.stats();
    stats.allocations + stats.reallocations
}

/// The bytes that the whole process holds.
pub fn held() -> f64 {
    let stats = INSTRUMENTED_SYSTEM.stats();
    stats.bytes_allocated as f64 - stats.bytes_deallocated as f64
}
