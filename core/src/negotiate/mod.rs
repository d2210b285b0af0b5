//! Agreeing on what a connection or a stream carries, by multistream-select 1.0.0 or by tentacle's
//! protocol select.
//!
//! A [`Plan`] says what to propose or accept. A [`Negotiator`] carries it out on a transport, and
//! [`Streams::negotiate`](crate::Streams::negotiate) on a stream. Their async forms are
//! `Negotiated::new` and `Stream::negotiate`.

mod dialog;
mod failure;
mod multistream;
mod negotiator;
mod plan;
mod tentacle;

pub(crate) use dialog::Dialog;
pub use dialog::{Agreement, Step};
pub use negotiator::Negotiator;
pub use plan::Plan;
