//! What both HTTP/2 libraries make a stream of: one POST and its response.

use std::{
    pin::Pin,
    sync::LazyLock,
    task::{Context, Poll, ready},
};

use http::{Method, Request, Response, Uri};

static URI: LazyLock<Uri> = LazyLock::new(|| Uri::from_static("http://localhost/"));

pub fn request() -> Request<()> {
    let mut request = Request::new(());
    *request.method_mut() = Method::POST;
    *request.uri_mut() = URI.clone();
    request
}

/// The receiving direction. A client writes before the head of the response has come.
pub enum Incoming<F, B> {
    Awaited(F),
    Body(B),
}

impl<F: Future<Output = Result<Response<B>, E>> + Unpin, B, E> Incoming<F, B> {
    pub fn poll_body(&mut self, cx: &mut Context<'_>) -> Poll<Result<&mut B, E>> {
        match self {
            Self::Body(body) => Poll::Ready(Ok(body)),
            Self::Awaited(response) => {
                *self = Self::Body(ready!(Pin::new(response).poll(cx))?.into_body());
                self.poll_body(cx)
            }
        }
    }
}
