//! The report of a failed run.

use std::string::String;
use std::vec::Vec;
use std::{fmt, format};

pub(super) const SEED_VARIABLE: &str = "SANSMUX_SEED";

/// A run that cannot reach its end. Its text has what each end waits for, the seed and the latest frames.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Stuck {
    is_hang: bool,
    text: String,
}

impl Stuck {
    /// True if nothing could run and no timer was due within the time limit. False if the run was
    /// still busy at the step limit.
    pub fn is_hang(&self) -> bool {
        self.is_hang
    }

    pub(super) fn new(is_hang: bool, waits: Vec<String>, replay_report: &str) -> Self {
        let mut text = String::from(match is_hang {
            true => "hang: everything waits, and no timer is due within the time limit",
            false => "spin: still busy at the step limit",
        });
        for line in waits {
            text += &format!("\n  {line}");
        }
        let text = format!("{text}\n{replay_report}");
        Self { is_hang, text }
    }
}

/// The same as `Display`, so that `unwrap` is readable.
impl fmt::Debug for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
