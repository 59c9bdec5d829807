//! `cargo xtask generate` writes the typed APIs and the reference page.

mod api;
mod python;
mod reference;
mod typescript;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// Each generated file's path and text.
fn generated() -> Vec<(&'static str, String)> {
    let api = api::Api::read();
    vec![
        ("bindings/python/memtwin/_operations.py", python::operations(&api)),
        ("bindings/python/memtwin/_requests.pyi", python::requests(&api)),
        ("bindings/python/memtwin/reports.py", python::reports(&api)),
        ("bindings/js/generated/operations.ts", typescript::operations(&api)),
        ("bindings/js/generated/requests.ts", typescript::requests(&api)),
        ("bindings/js/generated/reports.ts", typescript::reports(&api)),
        ("docs/reference.md", reference::page(&api)),
    ]
}

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("generate") => generated()
            .into_iter()
            .try_for_each(|(path, text)| Ok(std::fs::write(root().join(path), text)?)),
        _ => bail!("usage: cargo xtask generate"),
    }
}

#[test]
fn generated_files_are_current() {
    for (path, text) in generated() {
        let saved = std::fs::read_to_string(root().join(path)).unwrap_or_default();
        assert!(saved.replace("\r\n", "\n") == text, "{path} is stale; run `cargo xtask generate`");
    }
}
