//! The kit itself, on which this suite runs, as a user meets it.

mod libraries;
mod pair;
mod reports;
mod socket_link;
