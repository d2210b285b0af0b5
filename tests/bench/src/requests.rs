//! `h2load` against an HTTP/2 server with one thread and a short answer.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    net::{SocketAddr, TcpStream},
    path::PathBuf,
    process::{self, Child, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use h2::{RecvStream, server::SendResponse};
use http::{Request, Response};

use crate::{cargo, contestants::Kind, executor::Executor, socket};

/// What `peer serve` answers.
const ANSWER: &str = "hello, world";

/// Turns a run's length into a number of requests, so that every answer is awaited and counted.
const NOMINAL_RATE: f64 = 200_000.0;

pub fn missing_tool() -> Option<&'static str> {
    let runs = |tool| Command::new(tool).arg("--version").output().is_ok();
    ["h2load", "nghttpd"].into_iter().find(|tool| !runs(*tool))
}

/// Thousands of requests a second.
pub fn measure(kind: Kind, duration: Duration) -> Result<f64> {
    let (address, _server) = match kind {
        Kind::SansmuxHttp2 => start_peer().map(|(address, server)| (address, Some(server)))?,
        Kind::Nghttpd => start_nghttpd().map(|(address, server)| (address, Some(server)))?,
        _ => (start_h2()?, None),
    };
    let url = format!("http://{address}/answer");
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        tokio::time::timeout(Duration::from_secs(30), check_answer(address, &url)).await
    })??;

    let count = (duration.as_secs_f64() * NOMINAL_RATE) as usize;
    let output = Command::new("h2load")
        .args([
            "-c",
            "4",
            "-m",
            "100",
            "-N",
            "30",
            "-n",
            &count.to_string(),
            &url,
        ])
        .stderr(Stdio::inherit())
        .output()?;
    let report = String::from_utf8(output.stdout)?;
    let rate = rate_if_complete(&report, count)
        .with_context(|| format!("h2load did not get every answer:\n{report}"))?;
    Ok(rate / 1e3)
}

fn rate_if_complete(report: &str, count: usize) -> Option<f64> {
    let signs = [
        format!(" {count} succeeded,"),
        format!(" {count} 2xx,"),
        format!("({}) data", count * ANSWER.len()),
    ];
    let (before, _) = report.split_once(" req/s")?;
    let rate = before.rsplit(' ').next()?.parse().ok()?;
    signs
        .iter()
        .all(|sign| report.contains(sign))
        .then_some(rate)
}

/// `h2load` counts the bytes of answers, but does not look at them.
async fn check_answer(address: SocketAddr, url: &str) -> Result<()> {
    let (client, driver) =
        h2::client::handshake(tokio::net::TcpStream::connect(address).await?).await?;
    tokio::spawn(driver);
    let (response, _) = client
        .ready()
        .await?
        .send_request(Request::get(url).body(())?, true)?;
    let mut body = response.await?.into_body();
    let mut answer = Vec::new();
    while let Some(bytes) = body.data().await {
        answer.extend(bytes?);
    }
    ensure!(answer == ANSWER.as_bytes(), "wrong bytes arrived");
    Ok(())
}

/// A server that ends with the run.
struct Server(Child, Option<PathBuf>);

impl Drop for Server {
    fn drop(&mut self) {
        let Self(process, folder) = self;
        let _ = process.kill();
        let _ = process.wait();
        let _ = folder.take().map(fs::remove_dir_all);
    }
}

fn start_peer() -> Result<(SocketAddr, Server)> {
    let mut command = Command::new(cargo::peer()?);
    command.args(["serve", "--wire", "http2", "--runtime", "tokio"]);
    let mut server = Server(command.stdout(Stdio::piped()).spawn()?, None);
    let mut line = String::new();
    BufReader::new(server.0.stdout.as_mut().context("peer has no output")?).read_line(&mut line)?;
    let address = line
        .trim_end()
        .strip_prefix("listening ")
        .context("peer did not start")?;
    Ok((address.parse()?, server))
}

fn start_nghttpd() -> Result<(SocketAddr, Server)> {
    let folder = env::temp_dir().join(format!("sansmux-bench-{}", process::id()));
    fs::create_dir(&folder)?;
    fs::write(folder.join("answer"), ANSWER)?;
    // nghttpd does not tell which port it picked.
    let address = socket::listen()?.local_addr()?;
    let process = Command::new("nghttpd")
        .args([
            "--no-tls",
            "--address",
            &address.ip().to_string(),
            "--htdocs",
        ])
        .arg(&folder)
        .arg(address.port().to_string())
        .spawn()?;
    let mut server = Server(process, Some(folder));
    for _ in 0..1000 {
        thread::sleep(Duration::from_millis(10));
        ensure!(server.0.try_wait()?.is_none(), "nghttpd did not start");
        if TcpStream::connect(address).is_ok() {
            return Ok((address, server));
        }
    }
    bail!("nghttpd does not listen")
}

fn start_h2() -> Result<SocketAddr> {
    let listener = socket::listen()?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    // Failures show as missing answers.
    let task = async { drop(accept_connections(listener).await) };
    thread::spawn(|| Executor::Tokio.run_forever(Box::pin(task)));
    Ok(address)
}

async fn accept_connections(listener: std::net::TcpListener) -> Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        tokio::spawn(async {
            let mut connection = h2::server::handshake(socket).await?;
            while let Some((request, responder)) = connection.accept().await.transpose()? {
                tokio::spawn(answer(request.into_body(), responder));
            }
            anyhow::Ok(())
        });
    }
}

/// As in `peer serve`, each request has a task, which gets only its body and first reads that to its end.
async fn answer(
    mut request: RecvStream,
    mut responder: SendResponse<Bytes>,
) -> Result<(), h2::Error> {
    while request.data().await.transpose()?.is_some() {}
    let mut body = responder.send_response(Response::new(()), false)?;
    body.send_data(ANSWER.into(), true)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "\
finished in 4.00ms, 50000.00 req/s, 1.50MB/s
requests: 200 total, 200 started, 200 done, 200 succeeded, 0 failed, 0 errored, 0 timeout
status codes: 200 2xx, 0 3xx, 0 4xx, 0 5xx
traffic: 6.14KB (6288) total, 200B (200) headers (space savings 90.00%), 2.34KB (2400) data
";

    #[test]
    fn a_rate_counts_only_if_every_answer_came_whole() {
        assert_eq!(rate_if_complete(REPORT, 200), Some(50_000.0));
        for (right, wrong) in [
            ("200 succ", "199 succ"),
            ("200 2xx", "0 2xx"),
            ("(2400)", "(2399)"),
        ] {
            assert_eq!(rate_if_complete(&REPORT.replace(right, wrong), 200), None);
        }
    }
}
