//! The tokens of PHP and Python, as far as reading settings needs them.

use super::Language;
use crate::placement::import::node::Lines;
use crate::{Code, Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// A string with nothing to fill in.
    Text(String),
    /// A string that holds variables.
    Template,
    Number(&'a str),
    /// A keyword, name, `$variable` or `Class::CONSTANT`.
    Word(&'a str),
    Mark(&'a str),
    /// The start of a Python statement, with its indentation.
    Indent(usize),
    End,
}

const LONG_MARKS: [&str; 19] = [
    "===", "!==", "??=", "?->", "...", "=>", "->", "==", "!=", "<=", ">=", "+=", "-=", ".=", "|=",
    "*=", "**", "??", ":=",
];

/// The tokens of `text`, each with its line.
pub(super) fn split(text: &str, language: Language) -> Result<Vec<(Token<'_>, u64)>> {
    let php = language == Language::Php;
    let (lines, mut tokens) = (Lines::of(text), Vec::new());
    let (mut rest, mut brackets, mut fresh_line) = (text, 0_usize, true);
    if php && text.contains("<?") {
        rest = after_opening_tag(text);
    }
    while let Some(first) = rest.chars().next() {
        let offset = text.len() - rest.len();
        let line = lines.at(offset);
        let unclosed = |what: &str| {
            Error::new(Code::TruncatedInput, format!("this {what} is never closed")).at_line(line)
        };
        let word_length = rest
            .find(|c: char| !(c.is_alphanumeric() || c == '_' || (php && matches!(c, '$' | '\\'))));
        let word = &rest[..word_length.unwrap_or(rest.len())];
        let string_prefix = !php && word.len() <= 2 && word.chars().all(|c| "rbufRBUF".contains(c));
        let (token, length) = if first.is_whitespace() {
            fresh_line |= first == '\n' && brackets == 0;
            (None, first.len_utf8())
        } else if rest.starts_with("\\\n") {
            (None, 2)
        } else if first == '#' || (php && rest.starts_with("//")) {
            (None, rest.find('\n').unwrap_or(rest.len()))
        } else if php && rest.starts_with("/*") {
            (None, rest[2..].find("*/").ok_or_else(|| unclosed("comment"))? + 4)
        } else if php && rest.starts_with("?>") {
            (Some(Token::Mark(";")), rest.len() - after_opening_tag(&rest[2..]).len())
        } else if php && rest.starts_with("<<<") {
            (Some(Token::Template), heredoc_length(rest).ok_or_else(|| unclosed("heredoc"))?)
        } else if (word.is_empty() || string_prefix) && rest[word.len()..].starts_with(['"', '\''])
        {
            let (token, length) =
                string(&rest[word.len()..], word, php).ok_or_else(|| unclosed("string"))?;
            (Some(token), word.len() + length)
        } else if first.is_ascii_digit() {
            let length = rest
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.')
                .unwrap_or(rest.len());
            (Some(Token::Number(&rest[..length])), length)
        } else if !word.is_empty() {
            let member = rest[word.len()..].strip_prefix("::").map_or(0, |member| {
                2 + member
                    .find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$')
                    .unwrap_or(member.len())
            });
            (
                Some(Token::Word(rest[..word.len() + member].trim_start_matches('\\'))),
                word.len() + member,
            )
        } else {
            let mark = LONG_MARKS.iter().find(|mark| rest.starts_with(**mark));
            let length = mark.map_or(first.len_utf8(), |mark| mark.len());
            (Some(Token::Mark(&rest[..length])), length)
        };
        if let Some(token) = token {
            if !php && std::mem::take(&mut fresh_line) {
                let indent = offset - text[..offset].rfind('\n').map_or(0, |end| end + 1);
                tokens.push((Token::Indent(indent), line));
            }
            match token {
                Token::Mark("(" | "[" | "{") => brackets += 1,
                Token::Mark(")" | "]" | "}") => brackets = brackets.saturating_sub(1),
                _ => {}
            }
            tokens.push((token, line));
        }
        rest = &rest[length..];
    }
    tokens.push((Token::End, lines.at(text.trim_end().len())));
    Ok(tokens)
}

fn after_opening_tag(text: &str) -> &str {
    text.split_once("<?").map_or("", |(_, code)| code.strip_prefix("php").unwrap_or(code))
}

fn heredoc_length(text: &str) -> Option<usize> {
    let (opening, body) = text.split_once('\n')?;
    let label = opening[3..].trim().trim_matches(['"', '\'']);
    let closing = body.lines().map(str::trim_start).find(|line| line.starts_with(label))?;
    Some(closing.as_ptr() as usize - text.as_ptr() as usize + label.len())
}

/// The string that `text` starts with, and its length in the source.
fn string(text: &str, prefix: &str, php: bool) -> Option<(Token<'static>, usize)> {
    let triple = ["\"\"\"", "'''"].into_iter().find(|quotes| !php && text.starts_with(quotes));
    let quote = triple.unwrap_or(&text[..1]);
    let raw = prefix.contains(['r', 'R']) || (php && quote == "'");
    let opens_variable =
        |c: char| if php { c == '$' && !raw } else { c == '{' && prefix.contains(['f', 'F']) };
    let (mut value, mut known) = (String::new(), true);
    let mut characters = text.char_indices().skip(quote.len());
    loop {
        let (at, c) = characters.next()?;
        if text[at..].starts_with(quote) {
            return Some((
                if known { Token::Text(value) } else { Token::Template },
                at + quote.len(),
            ));
        }
        known &= !opens_variable(c);
        match (c, if c == '\\' { characters.next()?.1 } else { c }) {
            ('\\', escaped @ ('\\' | '\'' | '"' | '$')) => value.push(escaped),
            ('\\', other) if raw || other.is_ascii_uppercase() => value.extend(['\\', other]),
            ('\\', 'n') => value.push('\n'),
            ('\\', 't') => value.push('\t'),
            ('\\', _) => known = false,
            _ => value.push(c),
        }
    }
}
