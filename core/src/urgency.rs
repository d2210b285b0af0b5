//! The levels by which streams are scheduled.

use crate::error::Error;
use crate::settings::in_range;

/// How many levels there are (RFC 9218, 4.1).
pub(crate) const LEVELS: usize = 8;

/// How soon a stream's data is sent, from 0 (first) to 7 (last). The default is 3.
///
/// Streams of one level take turns. A less urgent level keeps a small share, so that it never starves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "priority")]
pub struct Urgency(u8);

impl Urgency {
    /// Level 0.
    pub const HIGHEST: Self = Self(0);
    /// Level 7.
    pub const LOWEST: Self = Self(7);

    /// The urgency with this level.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) above 7.
    pub fn new(level: u8) -> Result<Self, Error> {
        in_range("urgency", level, Self::HIGHEST.0..=Self::LOWEST.0).map(Self)
    }

    /// The level.
    pub fn level(self) -> u8 {
        self.0
    }
}

impl Default for Urgency {
    fn default() -> Self {
        Self(3)
    }
}
