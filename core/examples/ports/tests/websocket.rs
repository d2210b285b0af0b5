//! The WebSocket example's transport.

#[path = "../examples/websocket.rs"]
mod example;

#[tokio::test]
async fn it_conforms() {
    let connect = async || example::connect().await.unwrap();
    sansmux::testing::conformance::check_sockets(connect)
        .await
        .unwrap();
}

#[test]
fn both_ends_close_cleanly() {
    example::main().unwrap();
}
