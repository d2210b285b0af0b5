//! The inputs of the fuzz targets, and what each checks beyond the absence of a panic.

mod application;
mod drive;
pub mod frames;
pub mod hpack;
pub mod negotiation;
pub mod program;
pub mod script;
mod subject;
