//! The crates' examples as modules, so that the tests and `peer` run the files that users copy.

/// ```compile_fail,E0277
/// fn is_send<T: Send>() {}
/// is_send::<sansmux_tests::examples::local::LocalTcp>();
/// ```
#[path = "../../adapter-smol/examples/local/transport.rs"]
pub mod local;

#[path = "../../core/examples/rpc/lib.rs"]
pub mod rpc;

pub use sansmux_ports as completion;
