//! The load on a server.

use std::{
    net::SocketAddr,
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};

use super::Shape;

pub fn run(server: SocketAddr, shape: Shape, count: usize) -> Result<()> {
    let (connections, each) = shape.concurrency();
    let fields = shape.fields().into_iter();
    let output = Command::new("h2load")
        .args(format!("-c {connections} -m {each} -N 30 -n {count}").split(' '))
        .args(fields.map(|(name, value)| format!("--header={name}: {value}")))
        .arg(format!("http://{server}{}", shape.path()))
        .stderr(Stdio::inherit())
        .output()?;
    let report = String::from_utf8(output.stdout)?;
    ensure!(
        is_complete(&report, count, shape.body().len()),
        "h2load did not get every answer:\n{report}"
    );
    Ok(())
}

fn is_complete(report: &str, count: usize, answer_len: usize) -> bool {
    let signs = [
        format!(" {count} succeeded,"),
        format!(" {count} 2xx,"),
        format!("({}) data", count * answer_len),
    ];
    signs.iter().all(|sign| report.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "\
requests: 200 total, 200 started, 200 done, 200 succeeded, 0 failed, 0 errored, 0 timeout
status codes: 200 2xx, 0 3xx, 0 4xx, 0 5xx
traffic: 6.14KB (6288) total, 200B (200) headers (space savings 90.00%), 2.34KB (2400) data
";

    #[test]
    fn a_run_counts_only_if_every_answer_came_whole() {
        assert!(is_complete(REPORT, 200, 12));
        for (right, wrong) in [
            ("200 succ", "199 succ"),
            ("200 2xx", "0 2xx"),
            ("(2400)", "(2399)"),
        ] {
            assert!(!is_complete(&REPORT.replace(right, wrong), 200, 12));
        }
    }
}
