//! Files of `name = value` lines: php.ini, application.ini, postgresql.conf and .env.

use ini_core::{Item, Parser};

use super::node::Lines;
use super::pool::computed;
use crate::Result;

#[derive(Clone, Copy, Debug)]
pub(super) struct Setting<'a> {
    /// The heading of its section, or nothing.
    pub(super) section: &'a str,
    pub(super) name: &'a str,
    /// The value, without its quotes or a comment after it.
    pub(super) value: &'a str,
    /// The quote that was around it.
    pub(super) quote: Option<char>,
    /// Whether more than a comment follows the closing quote, or there is none.
    pub(super) trailing: bool,
    pub(super) line: u64,
}

impl<'a> Setting<'a> {
    /// The value, unless PHP builds it from `${VARIABLE}` or a constant.
    pub(super) fn literal(&self) -> Result<&'a str> {
        let joins_constant = self.quote.is_none() && self.value.contains('"');
        if self.trailing || joins_constant || self.value.contains("${") {
            return Err(computed(self.name, self.line));
        }
        Ok(self.value)
    }
}

/// The settings in order. `comment` starts a comment, which in the case of `#` needs a space before.
pub(super) fn read(text: &str, comment: char) -> Vec<Setting<'_>> {
    let lines = Lines::of(text);
    let offset = |part: &str| part.as_ptr() as usize - text.as_ptr() as usize;
    let (mut settings, mut section, mut resume) = (Vec::new(), "", 0);
    for item in Parser::new(text) {
        let (name, value) = match item {
            Item::Section(heading) | Item::Error(heading) => {
                section = heading.trim_start_matches('[').split(']').next().unwrap_or("").trim();
                continue;
            }
            Item::Property(name, Some(value)) => (name, value),
            // PostgreSQL makes the `=` optional.
            Item::Property(line, None) => match line.trim().split_once([' ', '\t']) {
                Some(pair) => pair,
                None => continue,
            },
            _ => continue,
        };
        let (name, value) = (name.trim(), value.trim_start());
        if offset(name) < resume || name.starts_with([';', '#']) {
            continue;
        }
        let quote = value.chars().next().filter(|c| matches!(c, '"' | '\''));
        let (value, trailing) = match quote {
            None if comment == '#' => {
                let starts =
                    |&(at, _): &(usize, &str)| at == 0 || value[..at].ends_with([' ', '\t']);
                let end = value.match_indices('#').find(starts).map_or(value.len(), |(at, _)| at);
                (value[..end].trim_end(), false)
            }
            None => (value.split(comment).next().unwrap_or("").trim_end(), false),
            // A quoted value may run over several lines.
            Some(quote) => match text[offset(value) + 1..].split_once(quote) {
                Some((quoted, rest)) => {
                    resume = offset(rest);
                    let after = rest.trim_start_matches([' ', '\t']);
                    (quoted, !after.is_empty() && !after.starts_with(['\n', comment]))
                }
                None => (value, true),
            },
        };
        settings.push(Setting {
            section,
            name,
            value,
            quote,
            trailing,
            line: lines.at(offset(name)),
        });
    }
    settings
}

/// The last setting called `name`, which is the one that counts.
pub(super) fn last<'a>(settings: &[Setting<'a>], name: &str) -> Option<Setting<'a>> {
    settings.iter().rfind(|setting| setting.name.eq_ignore_ascii_case(name)).copied()
}
