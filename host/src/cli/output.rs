//! Where a finished report goes.

use std::io::Write;

use anstream::{AutoStream, ColorChoice};
use clap::{Arg, ArgAction, ArgMatches};
use memtwin_core::operations::Outcome;
use memtwin_core::{Error, Host, Result};

use crate::platform::stdout_is_taken;
use crate::render::{html_page, styled_text};

pub(crate) fn arguments() -> [Arg; 2] {
    [
        Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print the report as JSON"),
        Arg::new("html")
            .long("html")
            .value_name("FILE")
            .help("Also write the report, with its charts, as one HTML page"),
    ]
    .map(|argument| argument.help_heading("Output"))
}

pub(crate) fn show(outcome: &Outcome, matches: &ArgMatches, host: &Host) -> Result<()> {
    if let Some(path) = matches.get_one::<String>("html") {
        write(host, path, html_page(std::slice::from_ref(&outcome.view)).as_bytes())?;
    }
    let text = if matches.get_flag("json") {
        format!("{:#}\n", outcome.report)
    } else {
        let width = terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0);
        styled_text(&outcome.view, width)
    };
    if stdout_is_taken() {
        anstream::eprint!("{text}");
        return Ok(());
    }
    if matches.get_flag("json") || AutoStream::choice(&std::io::stdout()) != ColorChoice::Never {
        return write(host, "-", text.as_bytes());
    }
    write(host, "-", anstream::adapter::strip_str(&text).to_string().as_bytes())
}

pub(super) fn write(host: &Host, path: &str, bytes: &[u8]) -> Result<()> {
    let mut file = host.platform().create(path)?;
    file.write_all(bytes)
        .map_err(Error::from)
        .and_then(|()| file.commit())
        .map_err(|error| error.in_file(path))
}
