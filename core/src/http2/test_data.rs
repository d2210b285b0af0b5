//! Reads the public collections of test cases, which are not part of the project.

use std::path::{Path, PathBuf};
use std::vec::Vec;
use std::{env, fs};

use serde_json::Value;

/// The folder that an environment variable names.
///
/// Cargo runs tests in the crate's folder, so a relative path is looked for from the shell's, and
/// otherwise taken from the workspace's.
pub(super) fn folder_from(variable: &str) -> Option<PathBuf> {
    let folder = env::var_os(variable).filter(|folder| !folder.is_empty())?;
    let from_shell = env::var_os("PWD").map(|shell| Path::new(&shell).join(&folder));
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    Some(
        from_shell
            .filter(|path| path.is_dir())
            .unwrap_or(workspace.join(folder)),
    )
}

/// Every JSON file in a folder or below it, in order.
pub(super) fn json_files(folder: &Path) -> Vec<(PathBuf, Value)> {
    let entries = fs::read_dir(folder).unwrap_or_else(|e| panic!("{}: {e}", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(json_files(&path));
        } else if path.extension().is_some_and(|end| end == "json") {
            let name = path.to_string_lossy();
            let json = serde_json::from_slice(&fs::read(&path).expect(&name)).expect(&name);
            files.push((path, json));
        }
    }
    files
}

/// Ignores white space.
pub(super) fn from_hex(text: &str) -> Vec<u8> {
    let digits = text.chars().filter(|digit| !digit.is_whitespace());
    let digits: Vec<u32> = digits.map(|digit| digit.to_digit(16).unwrap()).collect();
    digits
        .chunks(2)
        .map(|pair| (pair[0] << 4 | pair[1]) as u8)
        .collect()
}
