//! Generates tonic's client and server for the service `check.Echo`, without protoc.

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

fn main() {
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
