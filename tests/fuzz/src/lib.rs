//! The inputs of the fuzz targets, and what each checks beyond the absence of a panic.

mod application;
mod drive;
pub mod frames;
pub mod hpack;
pub mod negotiation;
mod opening;
pub mod preface;
pub mod program;
pub mod script;
mod subject;
