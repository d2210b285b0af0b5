//! Links that nobody has picked.

use std::ops::Range;

use sansmux::testing::Sim;

use crate::rig::{GBIT, KBIT, Link};

/// Draws figures that are spread evenly over their orders of magnitude.
pub struct Dice(Sim);

/// A source of figures for each seed: those of `SANSMUX_LINKS`, or else the first `count`.
pub fn dice(count: u64) -> impl Iterator<Item = Dice> {
    let seeds: Range<u64> = std::env::var("SANSMUX_LINKS").map_or(0..count, |range| {
        let (from, to) = range.split_once("..").expect("SANSMUX_LINKS is a..b");
        from.parse().unwrap()..to.parse().unwrap()
    });
    seeds.map(|seed| Dice(Sim::new(seed)))
}

impl Dice {
    pub fn between(&self, least: u64, most: u64) -> u64 {
        let part = self.0.random(1001) as f64 / 1000.0;
        (least as f64 * (most as f64 / least as f64).powf(part)).round() as u64
    }

    pub fn flip(&self) -> bool {
        self.0.random(2) == 0
    }

    /// A link, and how many downloads and uploads cross it.
    pub fn loaded_link(&self) -> (Link, [usize; 2]) {
        let uploads = if self.flip() { self.between(1, 16) } else { 0 };
        (
            self.link(),
            [self.between(1, 16) as usize, uploads as usize],
        )
    }

    /// From 64 kbit/s to 1 Gbit/s, up to 50 times faster one way, from 1 to 600 ms, and from 4 KiB to 1 MiB.
    pub fn link(&self) -> Link {
        let fast = self.between(64 * KBIT, GBIT);
        let slow = (fast / self.between(1, 50)).max(64 * KBIT);
        let (down, up) = if self.flip() {
            (fast, slow)
        } else {
            (slow, fast)
        };
        Link::uneven(down, up, self.between(1, 600)).buffer(self.between(4, 1024) as usize)
    }
}
