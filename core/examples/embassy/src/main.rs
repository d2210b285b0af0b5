//! Runs the demo on the host: `cargo run --manifest-path core/examples/embassy/Cargo.toml`.

#[embassy_executor::main]
async fn main(_spawner: embassy_executor::Spawner) {
    let outcome = sansmux_embassy::demo().await;
    println!("both ends closed: {outcome:?}");
    std::process::exit(outcome.is_err().into());
}
