//! Where a finished report goes.

use std::io::Write;

use anstream::{AutoStream, ColorChoice};
use clap::{Arg, ArgAction, ArgMatches};
use memtwin_core::operations::Outcome;
use memtwin_core::{Host, Result};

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

pub(super) fn terminal_width() -> Option<u16> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0)
}

pub(crate) fn show(outcome: &Outcome, matches: &ArgMatches, host: &Host) -> Result<()> {
    if let Some(path) = matches.get_one::<String>("html") {
        host.write(path, html_page(std::slice::from_ref(&outcome.view)).as_bytes())?;
    }
    let text = if matches.get_flag("json") {
        without_controls(indented(outcome))
    } else {
        styled_text(&outcome.view, terminal_width())
    };
    if stdout_is_taken() {
        anstream::stderr().write_all(text.as_bytes()).ok();
        return Ok(());
    }
    if matches.get_flag("json") || AutoStream::choice(&std::io::stdout()) != ColorChoice::Never {
        return host.write("-", text.as_bytes());
    }
    host.write("-", anstream::adapter::strip_str(&text).to_string().as_bytes())
}

fn indented(outcome: &Outcome) -> String {
    let mut indenting = serde_json::Serializer::pretty(Vec::new());
    serde_transcode::transcode(&mut outcome.reader(), &mut indenting).expect("a report is JSON");
    String::from_utf8(indenting.into_inner()).expect("JSON is text") + "\n"
}

/// JSON escapes only the first 32 control characters, and some terminals obey the others too.
fn without_controls(json: String) -> String {
    let is_control = |c: char| c > '~' && c.is_control();
    if !json.contains(is_control) {
        return json;
    }
    json.chars()
        .map(|c| if is_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() })
        .collect()
}
