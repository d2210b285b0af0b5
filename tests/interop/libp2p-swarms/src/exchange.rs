//! A request-response protocol whose messages have any size, and are verified as they stream.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use libp2p_request_response::{self as request_response, Message, ProtocolSupport};
use libp2p_swarm::StreamProtocol;

use crate::Outcome;

pub type Behaviour = request_response::Behaviour<Codec>;
pub type Event = request_response::Event<Sizes, usize>;

/// Payloads repeat this. Its length is prime, so that a lost frame shifts what follows.
static BLOCK: LazyLock<Vec<u8>> = LazyLock::new(|| {
    (0..65_521_u32)
        .map(|at| at.wrapping_mul(0x9e37_79b1).to_be_bytes()[0])
        .collect()
});

/// A request: how long its payload is, and its response's.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    request: usize,
    pub response: usize,
}

impl Sizes {
    pub const SMALL: Self = Self {
        request: 64,
        response: 64,
    };
    pub const BULK: Self = Self {
        request: 64,
        response: 64 << 20,
    };
}

pub fn behaviour() -> Behaviour {
    let config = request_response::Config::default()
        .with_max_concurrent_streams(256)
        .with_request_timeout(Duration::from_secs(600));
    Behaviour::new(
        [(
            StreamProtocol::new("/exchange/1.0.0"),
            ProtocolSupport::Full,
        )],
        config,
    )
}

/// Answers a request, gives the size of a response, and fails on a failure.
pub fn handle(behaviour: &mut Behaviour, event: Event) -> Outcome<Option<usize>> {
    match event {
        Event::Message {
            message: Message::Request {
                request, channel, ..
            },
            ..
        } => {
            (behaviour.send_response(channel, request.response))
                .map_err(|_| "a request is gone")?;
            Ok(None)
        }
        Event::Message {
            message: Message::Response { response, .. },
            ..
        } => Ok(Some(response)),
        Event::ResponseSent { .. } => Ok(None),
        failure => Err(format!("{failure:?}").into()),
    }
}

#[derive(Clone, Default)]
pub struct Codec;

impl request_response::Codec for Codec {
    type Protocol = StreamProtocol;
    type Request = Sizes;
    type Response = usize;

    async fn read_request<T: AsyncRead + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
    ) -> io::Result<Sizes> {
        let mut response = [0; size_of::<usize>()];
        io.read_exact(&mut response).await?;
        Ok(Sizes {
            response: usize::from_be_bytes(response),
            request: read_payload(io).await?,
        })
    }

    async fn read_response<T: AsyncRead + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
    ) -> io::Result<usize> {
        read_payload(io).await
    }

    async fn write_request<T: AsyncWrite + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        sizes: Sizes,
    ) -> io::Result<()> {
        io.write_all(&[&sizes.response.to_be_bytes(), &BLOCK[..sizes.request]].concat())
            .await
    }

    async fn write_response<T: AsyncWrite + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        len: usize,
    ) -> io::Result<()> {
        for start in (0..len).step_by(BLOCK.len()) {
            io.write_all(&BLOCK[..BLOCK.len().min(len - start)]).await?;
        }
        Ok(())
    }
}

/// Reads to the end, and gives the length.
async fn read_payload(io: &mut (impl AsyncRead + Unpin)) -> io::Result<usize> {
    let (mut buffer, mut len) = (vec![0; 128], 0);
    loop {
        let expected = &BLOCK[len % BLOCK.len()..];
        let room = buffer.len().min(expected.len());
        match io.read(&mut buffer[..room]).await? {
            0 => return Ok(len),
            count if buffer[..count] == expected[..count] => len += count,
            _ => return Err(io::Error::other(format!("wrong bytes after {len}"))),
        }
        if len >= buffer.len() {
            buffer.resize(BLOCK.len(), 0);
        }
    }
}
