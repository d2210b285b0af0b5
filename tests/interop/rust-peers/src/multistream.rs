//! The crate `multistream-select`, as `--on connection|streams --protocols A,B` asks.
//! `--lazy` dials with V1Lazy, and `--confirm` then awaits the confirmation before it sends.

use std::env;

use futures::{AsyncRead, AsyncWrite};
use multistream_select::{NegotiationError, Version, dialer_select_proto, listener_select_proto};

use crate::{Result, option};

/// A socket or a stream, negotiated or not.
pub trait Io: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Io for T {}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Connection,
    Streams,
}

/// Negotiates as the listener, if the command line names this place.
pub async fn listen(io: impl Io, place: Place) -> Result<Box<dyn Io>> {
    Ok(match protocols(place)? {
        Some(names) => Box::new(listener_select_proto(io, names).await?.1),
        None => Box::new(io),
    })
}

/// Negotiates as the dialer and prints the outcome, if the command line names this place.
pub async fn dial(io: impl Io, place: Place) -> Result<Box<dyn Io>> {
    let Some(names) = protocols(place)? else {
        return Ok(Box::new(io));
    };
    let version = if flag("--lazy") {
        Version::V1Lazy
    } else {
        Version::V1
    };
    let negotiation = async {
        let (name, io) = dialer_select_proto(io, names, version).await?;
        let io = if flag("--confirm") {
            io.complete().await?
        } else {
            io
        };
        println!("agreed {name}");
        Ok(io)
    };
    match negotiation.await {
        Ok(io) => Ok(Box::new(io)),
        Err(NegotiationError::Failed) => Err("refused".into()),
        Err(error) => Err(error.into()),
    }
}

fn protocols(place: Place) -> Result<Option<Vec<String>>> {
    let name = match place {
        Place::Connection => "connection",
        Place::Streams => "streams",
    };
    if !option::<String>("--on").is_ok_and(|on| on == name) {
        return Ok(None);
    }
    let names: String = option("--protocols")?;
    Ok(Some(names.split(',').map(String::from).collect()))
}

fn flag(name: &str) -> bool {
    env::args().any(|arg| arg == name)
}
