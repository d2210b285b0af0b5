//! The axum application that curl asks.

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::routing::{get, post};
use bytes::Bytes;

pub fn router() -> Router {
    Router::new()
        .route("/hello/{name}", get(hello))
        .route("/echo", post(async |body: Body| body))
        .route("/length", post(async |body: Bytes| body.len().to_string()))
        .with_state(())
}

async fn hello(Path(name): Path<String>) -> String {
    format!("hello, {name}\n")
}
