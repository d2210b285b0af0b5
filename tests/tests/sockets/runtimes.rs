//! The adapters, over real sockets on loopback.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{sync::mpsc, thread};

use clap::ValueEnum;
use futures::future::{FutureExt, join_all};
use sansmux::yamux::Config;
use sansmux::{Connection, ErrorKind, Transport};
use sansmux_tests::echo::{self, Load, Protocol};
use sansmux_tests::examples::rpc;
use sansmux_tests::runtime::{AsyncStd, Runtime, Smol, Tokio};

use crate::socket_pair;

/// Turns a hang into a failure. It is no measure of speed.
fn watched(test: impl FnOnce() + Send + 'static) {
    let (done, finished) = mpsc::channel();
    thread::spawn(move || {
        test();
        done.send(()).unwrap();
    });
    finished
        .recv_timeout(Duration::from_secs(120))
        .expect("the test passes and ends");
}

fn echo_between<Client: Runtime, Server: Runtime>() {
    for &wire in Protocol::value_variants() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            Server::block_on(echo::serve::<Server>(listener, wire, Default::default()))
        });
        for (streams, bytes) in [(1, 0), (600, 1_000), (6, 1_000_000)] {
            let load = Load { streams, bytes };
            Client::block_on(echo::check::<Client>(address, wire, load))
                .unwrap_or_else(|error| panic!("{wire:?}, {load:?}: {error}"));
        }
    }
}

fn a_close_sends_fin<R: Runtime>() {
    let (ours, mut theirs) = socket_pair();
    // Only the FIN can end this read, and only the drop after it can end the close.
    thread::spawn(move || theirs.read_to_end(&mut Vec::new()));
    R::block_on(async {
        let config = Config::default().linger(Duration::MAX).unwrap();
        let (connection, driver) =
            Connection::client(R::adopt(ours).unwrap(), R::Clock::default(), config);
        futures::try_join!(connection.close(Duration::MAX), driver).unwrap();
    });
}

fn the_timer_finds_a_silent_peer<R: Runtime>() {
    let (ours, _theirs) = socket_pair();
    R::block_on(async {
        let config = Config::default()
            .handshake_timeout(Duration::from_millis(150))
            .unwrap();
        let (_connection, driver) =
            Connection::server(R::adopt(ours).unwrap(), R::Clock::default(), config);
        assert_eq!(driver.await.unwrap_err().kind(), ErrorKind::TimedOut);
    });
}

/// A Unix socket refuses `TCP_NODELAY`, as a TCP socket does on macOS once its peer has reset it.
#[cfg(unix)]
fn a_dead_socket_that_refuses_options_fails_in_its_driver<R: Runtime>() {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    drop(theirs);
    let ours = TcpStream::from(std::os::fd::OwnedFd::from(ours));
    ours.set_nodelay(true).unwrap_err();
    R::block_on(async {
        let (connection, driver) = Connection::server(
            R::adopt(ours).unwrap(),
            R::Clock::default(),
            Config::default(),
        );
        let (pong, _) = futures::join!(connection.ping(), driver);
        pong.unwrap_err();
    });
}

async fn talk_and_close<R: Runtime, T: Transport>(near: T, far: T) {
    let config = Config::default().linger(Duration::MAX).unwrap();
    let (client, client_driver) = Connection::client(near, R::Clock::default(), config.clone());
    let (server, server_driver) = Connection::server(far, R::Clock::default(), config);
    let talk = async {
        let mut stream = client.open().await?;
        stream.send("x".into()).await?;
        stream.finish()?;
        let (send, recv) = server.accept().await?.unwrap().into_split();
        echo::echo(send, recv).await?;
        assert_eq!(stream.recv().await?.unwrap(), "x");
        client.close(Duration::MAX).await
    };
    futures::try_join!(talk, client_driver, server_driver).unwrap();
}

fn the_rpc_example_runs<R: Runtime>() {
    let (near, far) = socket_pair();
    R::block_on(async {
        let (client, driver) = rpc::Client::new(R::adopt(near).unwrap(), R::Clock::default());
        R::spawn(driver.map(drop));
        let (server, driver) = rpc::Server::new(R::adopt(far).unwrap(), R::Clock::default());
        R::spawn(driver.map(drop));
        R::spawn(async move {
            while let Ok(Some(call)) = server.accept().await {
                let answer = call.answer(async |request| match &*request {
                    b"never" => std::future::pending().await,
                    text => Ok(text.to_ascii_uppercase().into()),
                });
                R::spawn(answer.map(drop));
            }
        });

        let calls = (0..500).map(|number| client.call(format!("call {number}").into()));
        for (number, response) in join_all(calls).await.into_iter().enumerate() {
            assert_eq!(response.unwrap(), format!("CALL {number}"));
        }
        let timeout = Duration::from_millis(20);
        let unanswered = client.call_within("never".into(), timeout, R::Clock::default());
        assert!(matches!(unanswered.await, Err(rpc::CallError::TimedOut)));
    });
}

macro_rules! on_each_runtime {
    ($($module:ident: $runtime:ty, $unix_pair:path, $unix:path;)*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn echoes_with_a_tokio_server() {
                watched(echo_between::<$runtime, Tokio>);
            }

            #[test]
            fn echoes_with_a_smol_server() {
                watched(echo_between::<$runtime, Smol>);
            }

            #[test]
            fn echoes_with_an_async_std_server() {
                watched(echo_between::<$runtime, AsyncStd>);
            }

            #[test]
            fn sends_fin_on_close() {
                watched(a_close_sends_fin::<$runtime>);
            }

            #[test]
            fn finds_a_silent_peer() {
                watched(the_timer_finds_a_silent_peer::<$runtime>);
            }

            #[test]
            fn runs_the_rpc_example() {
                watched(the_rpc_example_runs::<$runtime>);
            }

            #[cfg(unix)]
            #[test]
            fn takes_a_dead_socket_that_refuses_options() {
                watched(a_dead_socket_that_refuses_options_fails_in_its_driver::<$runtime>);
            }

            #[cfg(unix)]
            #[test]
            fn runs_over_a_unix_socket() {
                watched(|| <$runtime>::block_on(async {
                    let (near, far) = $unix_pair().unwrap();
                    talk_and_close::<$runtime, _>($unix(near), $unix(far)).await;
                }));
            }
        }
    )*};
}

on_each_runtime! {
    on_tokio: Tokio, tokio::net::UnixStream::pair, sansmux_tokio::unix;
    on_smol: Smol, smol::net::unix::UnixStream::pair, sansmux_smol::unix;
    on_async_std: AsyncStd, async_std::os::unix::net::UnixStream::pair, sansmux_async_std::unix;
}

#[tokio::test(start_paused = true)]
async fn compat_gives_a_stream_tokios_traits() {
    use sansmux_tokio::{Clock, Compat, transport};
    use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};

    let (near, far) = tokio::io::duplex(64);
    let (client, driver) = Connection::client(transport(near), Clock::new(), Config::default());
    tokio::spawn(driver);
    let (server, driver) = Connection::server(transport(far), Clock::new(), Config::default());
    tokio::spawn(driver);

    let mut writer = Compat::new(client.open().await.unwrap());
    writer.write_all(b"first line\nthe rest").await.unwrap();
    writer.shutdown().await.unwrap();

    let mut reader = Compat::new(server.accept().await.unwrap().unwrap());
    let (mut line, mut rest) = (String::new(), String::new());
    reader.read_line(&mut line).await.unwrap();
    reader.read_to_string(&mut rest).await.unwrap();
    assert_eq!((line.as_str(), rest.as_str()), ("first line\n", "the rest"));
}
