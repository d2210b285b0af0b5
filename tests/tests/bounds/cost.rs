//! What a scenario costs, and how that may grow with its size.

use allocation_counter::measure;

use crate::formula::{Bounded, KIB, Limits};
use crate::scripted_client::ScriptedClient;

/// What a scenario's own frames, and the rounding of a table's capacity, can add to a peak.
const NOISE: usize = 16 * KIB;

#[derive(Debug)]
pub struct Cost {
    pub peak: usize,
    pub allocated: usize,
    allocations: usize,
    calls: usize,
}

/// Runs the scenario on a new connection, which has to give all its memory back.
pub fn cost<W: Bounded>(limits: Limits, scenario: impl FnOnce(&mut ScriptedClient<W>)) -> Cost {
    let mut calls = 0;
    let counts = measure(|| {
        let mut peer = ScriptedClient::new(limits);
        scenario(&mut peer);
        calls = peer.calls;
    });
    assert_eq!(counts.bytes_current, 0);
    Cost {
        peak: counts.bytes_max as usize,
        allocated: counts.bytes_total as usize,
        allocations: counts.count_total as usize,
        calls,
    }
}

/// Runs the scenario at `size` and at ten times that. The peak has to stay within the formula and
/// grow by no more than the formula does, and the work has to be linear.
#[track_caller]
pub fn assert_bounded<W: Bounded>(
    size: u32,
    limits: impl Fn(u32) -> Limits,
    scenario: impl Fn(&mut ScriptedClient<W>, u32),
) {
    let [(small, small_bound), (large, large_bound)] = [size, 10 * size].map(|size| {
        let cost = cost(limits(size), |peer| scenario(peer, size));
        let bound = W::terms(limits(size)).sum();
        assert!(cost.peak <= bound, "{cost:?} is over {bound}");
        (cost, bound)
    });
    let allowed = small.peak + (large_bound - small_bound) + NOISE;
    assert!(large.peak <= allowed, "{small:?} grew to {large:?}");
    assert_linear(&small, &large);
}

/// A buffer that doubles can take sixteen times the bytes for ten times the size.
#[track_caller]
pub fn assert_linear(small: &Cost, large: &Cost) {
    assert!(
        large.allocations <= 11 * small.allocations
            && large.calls <= 11 * small.calls
            && large.allocated <= 16 * small.allocated,
        "{small:?} grew to {large:?}"
    );
}
