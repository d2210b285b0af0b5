//! The test kit, as a user meets it.

mod conformance;
mod pair;
mod reports;
mod socket;
