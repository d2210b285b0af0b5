//! Short ways to make and exchange messages.

use std::fmt::Debug;

use http::{HeaderMap, HeaderName, Request, Response};
use sansmux::http::{Client, PendingResponse, Responder, Server};
use sansmux::{Error, ErrorCode, ErrorKind, Origin, RecvHalf, SendHalf};

pub use sansmux_tests::handle_wire::{HandleWire, Http, Incoming, post};
pub use sansmux_tests::harness::*;

pub type Ends = HandlePair<Http>;

/// A request that has been accepted and not answered.
pub struct Call {
    pub upload: SendHalf,
    pub response: PendingResponse,
    pub request: Request<RecvHalf>,
    pub responder: Responder,
}

pub trait Calls {
    fn handles(&self) -> (&Client, &Server);
    async fn call(&self, request: Request<()>) -> Call;
}

impl Calls for Ends {
    fn handles(&self) -> (&Client, &Server) {
        (self.client.client(), self.server.server())
    }

    async fn call(&self, request: Request<()>) -> Call {
        let (client, server) = self.handles();
        let (upload, response) = client.open(request).await.unwrap();
        let (request, responder) = server.accept().await.unwrap().unwrap();
        Call {
            upload,
            response,
            request,
            responder,
        }
    }
}

pub fn request(method: &str, uri: &str) -> Request<()> {
    Request::builder().method(method).uri(uri).body(()).unwrap()
}

pub fn post_with(headers: &[(&'static str, &str)]) -> Request<()> {
    let mut request = post();
    *request.headers_mut() = fields(headers);
    request
}

pub fn status(code: u16) -> Response<()> {
    status_with(code, &[])
}

pub fn status_with(code: u16, headers: &[(&'static str, &str)]) -> Response<()> {
    let mut response = Response::builder().status(code).body(()).unwrap();
    *response.headers_mut() = fields(headers);
    response
}

pub fn fields(pairs: &[(&'static str, &str)]) -> HeaderMap {
    let field =
        |&(name, value): &(_, &str)| (HeaderName::from_static(name), value.parse().unwrap());
    pairs.iter().map(field).collect()
}

#[track_caller]
pub fn assert_misuse<T: Debug>(result: Result<T, Error>) {
    assert_fails(result, ErrorKind::Misuse, Origin::Local);
}

#[track_caller]
pub fn assert_reset_by_peer(error: &Error, code: ErrorCode) {
    assert_cause(error, ErrorKind::Reset, Origin::Peer);
    assert_eq!((error.code(), error.is_retry_safe()), (Some(code), false));
}
