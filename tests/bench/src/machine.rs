//! The versions and the hardware that the figures belong to.

use std::{env::consts, fs, process::Command, thread};

const LOCK_FILE: &str = include_str!("../Cargo.lock");
const CRATES: [&str; 9] = [
    "sansmux",
    "yamux",
    "tokio-yamux",
    "h2",
    "hyper",
    "axum",
    "tokio",
    "smol",
    "async-std",
];

pub fn describe() -> String {
    let versions = CRATES.into_iter().filter_map(locked_version);
    let tools = ["h2o", "nghttpd", "rustc"]
        .into_iter()
        .filter_map(tool_version);
    format!(
        "Versions: {}.\nHardware: {} cores, {}, {} on {}.",
        versions.chain(tools).collect::<Vec<_>>().join(", "),
        thread::available_parallelism().map_or(1, usize::from),
        processor().unwrap_or("unknown processor".into()),
        consts::OS,
        consts::ARCH,
    )
}

fn locked_version(name: &str) -> Option<String> {
    let (_, entry) = LOCK_FILE.split_once(&format!("name = \"{name}\""))?;
    Some(format!("{name} {}", entry.split('"').nth(1)?))
}

fn tool_version(name: &str) -> Option<String> {
    let output = Command::new(name).arg("--version").output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    Some(format!(
        "{name} {}",
        text.split([' ', '/', '\n'])
            .find(|word| word.starts_with(|it: char| it.is_ascii_digit()))?
    ))
}

fn processor() -> Option<String> {
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(": ")?.1.into())
}
