//! An axum `Router` on smol. No tokio runtime is started.

use integrations::{serve_on_smol, site};

fn main() -> std::io::Result<()> {
    smol::block_on(serve_on_smol(site::router()))
}
