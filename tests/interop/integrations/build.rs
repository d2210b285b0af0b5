//! Generates tonic's client and server for the service `check.Echo`, without protoc, and copies
//! the manual's axum example for a test to run.

use std::path::Path;
use std::{env, fs};

use tonic_build::manual::{Builder, Method, MethodBuilder, Service};

/// prost encodes `Bytes` as `google.protobuf.BytesValue`.
fn method(name: &str, route: &str) -> MethodBuilder {
    Method::builder()
        .name(name)
        .route_name(route)
        .input_type("bytes::Bytes")
        .output_type("bytes::Bytes")
        .codec_path("tonic_prost::ProstCodec")
}

/// Copies the first snippet under the heading "A server".
fn copy_axum_example() -> Option<()> {
    const MANUAL: &str = "../../../docs/services.md";
    println!("cargo::rerun-if-changed={MANUAL}");
    let manual = fs::read_to_string(MANUAL).ok()?;
    let (_, section) = manual.split_once("\n## A server\n")?;
    let (_language, code) = section.split("```").nth(1)?.split_once('\n')?;
    let copy = Path::new(&env::var_os("OUT_DIR")?).join("axum_example.rs");
    fs::write(copy, code).ok()
}

fn main() {
    copy_axum_example().expect("the manual has an axum example");
    let methods = [
        method("say", "Say"),
        method("join", "Join").client_streaming(),
        method("split", "Split").server_streaming(),
        method("chat", "Chat").client_streaming().server_streaming(),
        method("next_event", "NextEvent"),
    ];
    let mut service = Service::builder().package("check").name("Echo");
    for method in methods {
        service = service.method(method.build());
    }
    Builder::new().compile(&[service.build()]);
    println!("cargo::rerun-if-changed=build.rs");
}
