//! What the peers share: the command line of `peer`, the echo and its check.

pub mod multistream;

use std::{env, error::Error, process::ExitCode, str::FromStr};

use futures::future::try_join_all;
use tokio::{
    io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const CHUNK: usize = 64 * 1024;

/// What `check` was asked to send.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub streams: usize,
    pub bytes: usize,
}

/// Runs `serve` on each accepted connection or `check` on a dialled one, as the command line says.
pub async fn run<S, C>(serve: fn(TcpStream) -> S, check: fn(TcpStream, Load) -> C) -> ExitCode
where
    S: Future<Output = Result> + Send + 'static,
    C: Future<Output = Result>,
{
    let outcome = match env::args().nth(1).as_deref() {
        Some("serve") => listen(serve).await,
        Some("check") => dial(check).await,
        _ => Err("usage: serve --listen ADDR | check --connect ADDR --streams N --bytes M".into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn listen<S>(serve: fn(TcpStream) -> S) -> Result
where
    S: Future<Output = Result> + Send + 'static,
{
    let listener = TcpListener::bind(option::<String>("--listen")?).await?;
    println!("listening {}", listener.local_addr()?);
    loop {
        let accepted = listener.accept().await;
        match accepted.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
            Ok(socket) => spawn_logged("connection", serve(socket)),
            Err(error) => eprintln!("accept: {error}"),
        }
    }
}

async fn dial<C: Future<Output = Result>>(check: fn(TcpStream, Load) -> C) -> Result {
    let load = Load {
        streams: option("--streams")?,
        bytes: option("--bytes")?,
    };
    let socket = TcpStream::connect(option::<String>("--connect")?).await?;
    socket.set_nodelay(true)?;
    check(socket, load).await
}

/// The value that follows `name` on the command line.
pub fn option<T: FromStr>(name: &str) -> Result<T> {
    let value = env::args().skip_while(|arg| arg != name).nth(1);
    let parsed = value.and_then(|value| value.parse().ok());
    parsed.ok_or_else(|| format!("{name} is missing or invalid").into())
}

/// Runs `work` in the background and prints its error, if any.
pub fn spawn_logged(what: &'static str, work: impl Future<Output = Result> + Send + 'static) {
    tokio::spawn(async move {
        if let Err(error) = work.await {
            eprintln!("{what}: {error}");
        }
    });
}

/// Checks the echo on all of the load's streams at once, each opened by `open`.
pub async fn check_streams<S, F>(load: Load, open: impl Fn() -> F) -> Result
where
    F: Future<Output = Result<S>> + Send + 'static,
    S: AsyncRead + AsyncWrite + Send + 'static,
{
    let checks = (0..load.streams).map(|index| {
        let opening = open();
        let task = tokio::spawn(async move { check_echo(opening.await?, index, load.bytes).await });
        async move {
            let outcome = task.await.unwrap_or_else(|panic| Err(panic.into()));
            outcome.map_err(|error| format!("stream {index}: {error}"))
        }
    });
    try_join_all(checks).await?;
    Ok(())
}

async fn check_echo(stream: impl AsyncRead + AsyncWrite, index: usize, bytes: usize) -> Result {
    let sent = payload(index, bytes);
    let mut echoed = Vec::new();
    let (mut reader, mut writer) = io::split(stream);
    let send = async {
        for chunk in sent.chunks(CHUNK) {
            writer.write_all(chunk).await?;
        }
        writer.shutdown().await
    };
    tokio::try_join!(send, reader.read_to_end(&mut echoed))?;
    if echoed.len() != bytes {
        return Err(format!("sent {bytes} bytes, got {} back", echoed.len()).into());
    }
    match sent.iter().zip(&echoed).position(|(a, b)| a != b) {
        Some(offset) => Err(format!("the echo differs at byte {offset}").into()),
        None => Ok(()),
    }
}

/// Depends on the stream and the whole offset, so that swapped frames show.
pub fn payload(index: usize, bytes: usize) -> Vec<u8> {
    let mut state = index as u32;
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    };
    (0..bytes).map(|_| next()).collect()
}
