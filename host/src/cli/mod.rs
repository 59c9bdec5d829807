//! The command line, made from the core's table of operations.

mod commands;
mod flags;
mod fleet_flags;
pub(crate) mod output;
mod request_file;
mod words;

use std::ffi::OsString;
use std::io::Write;
use std::time::{Duration, Instant};

use clap::ArgMatches;
use indicatif::{ProgressBar, ProgressStyle};
use memtwin_core::operations::{Operation, Outcome};
use memtwin_core::report::count;
use memtwin_core::{Code, Host, Result};
use serde_json::Value;

use crate::render::printable;
use crate::{PacedRun, native_host};
use flags::Flags;

/// A command that needs the network, and so is not in the core's table of operations.
pub(crate) struct NativeCommand {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    /// Takes the arguments after the command's name and returns the exit status.
    pub(crate) run: fn(Vec<OsString>) -> Result<u8>,
}

fn native_commands() -> impl Iterator<Item = &'static NativeCommand> {
    crate::serve::COMMANDS.iter().chain(crate::capture::COMMANDS)
}

/// Runs the command line on `arguments`, which exclude the program's name, and returns its status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    dispatch(arguments).unwrap_or_else(|error| {
        if error.code() == Code::OutputClosed {
            return 0;
        }
        let red = anstyle::AnsiColor::Red.on_default().bold();
        // Nothing is left to tell if standard error fails too.
        writeln!(anstream::stderr(), "{red}error:{red:#} {}", printable(&error.to_string())).ok();
        2
    })
}

fn dispatch(arguments: Vec<OsString>) -> Result<u8> {
    for command in native_commands() {
        match &arguments[..] {
            [name, rest @ ..] if name == command.name => return (command.run)(rest.to_vec()),
            [help, name] if help == "help" && name == command.name => {
                return (command.run)(vec!["--help".into()]);
            }
            _ => {}
        }
    }
    // Only the commands that might be meant get their flags, which keeps the start quick.
    let mentioned = |operation: &Operation| {
        arguments
            .iter()
            .take(3)
            .any(|word| operation.name.starts_with(&*word.to_string_lossy().replace('-', "_")))
    };
    let matches = match commands::tree(mentioned).try_get_matches_from(&arguments) {
        Ok(matches) => matches,
        Err(usage) => {
            // A closed pipe is no reason to fail.
            usage.print().ok();
            return Ok(usage.exit_code() as u8);
        }
    };
    let host = native_host();
    match commands::chosen(&matches) {
        commands::Chosen::Operation(operation, matches) => run_operation(operation, matches, &host),
        commands::Chosen::Completions(shell) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut commands::tree(|_| true), "memtwin", &mut script);
            host.write("-", &script).map(|()| 0)
        }
    }
}

fn run_operation(operation: &'static Operation, matches: &ArgMatches, host: &Host) -> Result<u8> {
    let (request, file) = Flags::of(operation).request(matches, host)?;
    let outcome = run_with_progress(operation, request, host).map_err(|error| match &file {
        Some(file) => file.locate(error, matches),
        None => error,
    })?;
    match output::show(&outcome, matches, host) {
        Err(error) if error.code() != Code::OutputClosed => Err(error),
        _ => Ok(outcome.view.failed.into()),
    }
}

fn run_with_progress(operation: &Operation, request: Value, host: &Host) -> Result<Outcome> {
    let mut run = PacedRun::new(operation.start(request, host)?);
    let started = Instant::now();
    // indicatif draws only on a terminal, and clears the line when dropped.
    let bar = ProgressBar::new(1000).with_finish(indicatif::ProgressFinish::AndClear);
    loop {
        let progress = run.step()?;
        if progress.finished {
            return run.finish();
        }
        if started.elapsed() > Duration::from_millis(300) {
            let template = if progress.fraction > Some(0.0) {
                "{bar:20} {percent}%  {eta} left  {wide_msg}"
            } else {
                "{spinner} {wide_msg}"
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            bar.set_message(format!("{} {}", count(progress.done), progress.unit));
            bar.set_position((progress.fraction.unwrap_or(0.0) * 1000.0) as u64);
        }
    }
}
