//! Tests that count allocations, bytes and calls. Whatever a peer does, memory stays within the formula
//! of docs/memory.md and work stays linear; [`speed`] counts what makes the library fast.
//!
//! The allocator counts for each thread, so these tests run side by side.

mod budget;
mod cost;
mod floods;
mod formula;
mod honest;
mod reads;
mod scripted_client;
mod shared_entries;
mod spare;
mod speed;
mod streams;
