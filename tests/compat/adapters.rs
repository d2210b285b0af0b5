//! The adapters for tokio, smol and async-std, on loopback sockets.

#![allow(warnings)]

use std::io;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use futures::future::{join3, try_join};
use futures::io::Cursor;
use sansmux::bytes::Bytes;
use sansmux::yamux::Config;
use sansmux::{Clock, Connection, FuturesIo, RecvHalf, SendHalf, Stream, Transport};
use sansmux_tokio::{Compat, TokioIo};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, DuplexStream};

fn main() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(on_tokio())?;
    runtime.block_on(compat_and_splice())?;
    smol::block_on(on_smol())?;
    async_std::task::block_on(on_async_std())
}

fn loopback() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let near = TcpStream::connect(listener.local_addr()?)?;
    let (far, _) = listener.accept()?;
    near.set_nonblocking(true)?;
    far.set_nonblocking(true)?;
    Ok((near, far))
}

/// Sends a message and closes, which works alike on every runtime.
async fn converse<T: Transport, C: Clock>(near: T, far: T, clock: fn() -> C) -> io::Result<()> {
    let (client, dialing) = Connection::client(near, clock(), Config::default());
    let (server, listening) = Connection::server(far, clock(), Config::default());
    let talk = async move {
        let mut near = client.open().await?;
        near.send(Bytes::from("hello")).await?;
        near.finish()?;
        let mut far = server.accept().await?.expect("a stream");
        assert_eq!(far.recv_to_end(80).await?, "hello");
        far.finish()?;
        assert_eq!(near.recv().await?, None);
        client.close(Duration::from_secs(60)).await
    };
    let (talked, dialed, listened) = join3(talk, dialing, listening).await;
    Ok(talked.and(dialed).and(listened)?)
}

async fn on_tokio() -> io::Result<()> {
    use tokio::net::TcpStream;
    let (near, far) = loopback()?;
    let near: TokioIo<TcpStream> = sansmux_tokio::tcp(TcpStream::from_std(near)?)?;
    let near: TcpStream = near.into_inner();
    assert!(near.nodelay()?);
    let near: TokioIo<TcpStream> = sansmux_tokio::transport(near);
    let far = sansmux_tokio::tcp(TcpStream::from_std(far)?)?;
    converse::<_, sansmux_tokio::Clock>(near, far, sansmux_tokio::Clock::new).await?;

    #[cfg(unix)]
    {
        let (near, far) = tokio::net::UnixStream::pair()?;
        let near: TokioIo<tokio::net::UnixStream> = sansmux_tokio::unix(near);
        converse(
            near,
            sansmux_tokio::unix(far),
            sansmux_tokio::Clock::default,
        )
        .await?;
    }
    Ok(())
}

async fn compat_and_splice() -> io::Result<()> {
    let (near, far) = tokio::io::duplex(4_096);
    let [near, far]: [TokioIo<DuplexStream>; 2] = [near, far].map(sansmux_tokio::transport);
    let (client, driver) = Connection::client(near, sansmux_tokio::Clock::new(), Config::default());
    tokio::spawn(driver);
    let (server, driver) = Connection::server(far, sansmux_tokio::Clock::new(), Config::default());
    tokio::spawn(driver);

    let mut stream: Compat<Stream> = Compat::new(client.open().await?);
    let (inner, outer) = loopback()?;
    let mut outer = tokio::net::TcpStream::from_std(outer)?;
    let accepted = server.accept().await?.expect("a stream");
    let splice = sansmux_tokio::splice(accepted, tokio::net::TcpStream::from_std(inner)?);

    let talk = async move {
        stream.write_all(b"pi").await?;
        stream.send(Bytes::from("n")).await?;
        let (send, recv) = stream.into_inner().into_split();
        let (mut send, mut recv): (Compat<SendHalf>, Compat<RecvHalf>) =
            (Compat::new(send), Compat::new(recv));
        send.write_all(b"g").await?;
        send.shutdown().await?;
        let mut text = String::new();
        outer.read_to_string(&mut text).await?;
        outer.write_all(b"\npong").await?;
        outer.shutdown().await?;
        recv.read_line(&mut text).await?;
        recv.read_to_string(&mut text).await?;
        Ok(text)
    };
    let ((), text): ((), String) = try_join(splice, talk).await?;
    assert_eq!(text, "ping\npong");
    Ok(())
}

async fn on_smol() -> io::Result<()> {
    use smol::net::TcpStream;
    let (near, far) = loopback()?;
    let near: FuturesIo<TcpStream> = sansmux_smol::tcp(TcpStream::try_from(near)?)?;
    let far = sansmux_smol::tcp(TcpStream::try_from(far)?)?;
    converse::<_, sansmux_smol::Clock>(near, far, sansmux_smol::Clock::new).await?;

    #[cfg(unix)]
    {
        let (near, far) = smol::net::unix::UnixStream::pair()?;
        let near: FuturesIo<smol::net::unix::UnixStream> = sansmux_smol::unix(near);
        converse(near, sansmux_smol::unix(far), sansmux_smol::Clock::default).await?;
    }

    let wrapped: FuturesIo<Cursor<Vec<u8>>> = sansmux_smol::transport(Cursor::new(vec![7]));
    assert_eq!(wrapped.into_inner().into_inner(), [7]);
    Ok(())
}

async fn on_async_std() -> io::Result<()> {
    use async_std::net::TcpStream;
    let (near, far) = loopback()?;
    let near: FuturesIo<TcpStream> = sansmux_async_std::tcp(TcpStream::from(near))?;
    let far = sansmux_async_std::tcp(TcpStream::from(far))?;
    converse::<_, sansmux_async_std::Clock>(near, far, sansmux_async_std::Clock::new).await?;

    #[cfg(unix)]
    {
        let (near, far) = async_std::os::unix::net::UnixStream::pair()?;
        let near: FuturesIo<async_std::os::unix::net::UnixStream> = sansmux_async_std::unix(near);
        converse(
            near,
            sansmux_async_std::unix(far),
            sansmux_async_std::Clock::default,
        )
        .await?;
    }

    let wrapped: FuturesIo<Cursor<Vec<u8>>> = sansmux_async_std::transport(Cursor::new(vec![7]));
    assert_eq!(wrapped.into_inner().into_inner(), [7]);
    Ok(())
}
