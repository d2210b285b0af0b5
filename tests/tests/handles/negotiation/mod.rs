//! multistream-select and tentacle's protocol select, on a transport and on the handles' streams.

mod ends;
mod interleavings;
mod lazy;
mod scripts;
mod waiting;
