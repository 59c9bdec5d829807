//! A value from JSON, YAML, PHP or Python, with its line.

use super::pool::computed;
use super::{MAX_EXPANSION, MAX_NESTING};
use crate::report::count;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) line: u64,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Null,
    /// A string, number or boolean, as written.
    Text(String),
    /// A constant that the file does not define.
    Constant(String),
    /// A list, a table, or PHP's mix of the two.
    Items(Vec<Item>),
    /// The object that `new` made, by its index among the script's objects.
    Object(usize),
    /// Known only at run time.
    Computed,
}

#[derive(Clone, Debug)]
pub(super) struct Item {
    pub(super) key: Option<String>,
    pub(super) value: Node,
}

impl Node {
    pub(super) fn new(line: u64, kind: Kind) -> Self {
        Self { line, kind }
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn is_computed(&self) -> bool {
        matches!(self.kind, Kind::Computed | Kind::Constant(_) | Kind::Object(_))
    }

    /// The text, or an error that calls the value `what`.
    pub(super) fn literal(&self, what: &str) -> Result<&str> {
        self.text().ok_or_else(|| match self.is_computed() {
            true => computed(what, self.line),
            false => {
                Error::malformed(format!("{what} must be text or a number")).at_line(self.line)
            }
        })
    }

    pub(super) fn items(&self) -> &[Item] {
        match &self.kind {
            Kind::Items(items) => items,
            _ => &[],
        }
    }

    /// The items that have keys.
    pub(super) fn fields(&self) -> impl DoubleEndedIterator<Item = (&str, &Self)> {
        self.items().iter().filter_map(|item| Some((item.key.as_deref()?, &item.value)))
    }

    /// The last value under `key`, in any letter case, unless it is null.
    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        let (_, value) = self.fields().rfind(|(name, _)| name.eq_ignore_ascii_case(key))?;
        (!matches!(value.kind, Kind::Null)).then_some(value)
    }

    /// A part of a table that is not known, such as `**others`, or all of it.
    pub(super) fn unknown_part(&self) -> Option<&Self> {
        let unkeyed = self.items().iter().filter(|item| item.key.is_none());
        [self].into_iter().chain(unkeyed.map(|item| &item.value)).find(|node| node.is_computed())
    }
}

/// Whether a setting's text means true.
pub(super) fn is_on(text: &str) -> bool {
    let off = ["", "0", "false", "off", "no", "none", "null"];
    !off.iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

pub(super) fn check_nesting(depth: usize, line: u64) -> Result<()> {
    if depth > MAX_NESTING {
        return Err(Error::limit(format!("the nesting is deeper than {MAX_NESTING}")).at_line(line));
    }
    Ok(())
}

/// Counts what variables and aliases copy, since a few lines can double a value many times.
#[derive(Default)]
pub(super) struct Expansion(usize);

impl Expansion {
    /// A short string counts as one value.
    const BYTES_PER_VALUE: usize = 32;

    pub(super) fn copy(&mut self, node: &Node) -> Result<Node> {
        self.weigh(node, 0).map(|()| node.clone())
    }

    pub(super) fn spend(&mut self, bytes: usize, line: u64) -> Result<()> {
        self.0 += 1 + bytes / Self::BYTES_PER_VALUE;
        if self.0 > MAX_EXPANSION {
            let limit = count(MAX_EXPANSION as u64);
            return Err(
                Error::limit(format!("the file expands to over {limit} values")).at_line(line)
            );
        }
        Ok(())
    }

    fn weigh(&mut self, node: &Node, depth: usize) -> Result<()> {
        check_nesting(depth, node.line)?;
        if let Kind::Text(text) | Kind::Constant(text) = &node.kind {
            return self.spend(text.len(), node.line);
        }
        node.items().iter().try_for_each(|item| {
            self.spend(item.key.as_ref().map_or(0, String::len), node.line)?;
            self.weigh(&item.value, depth + 1)
        })
    }
}

/// Finds the line of a byte offset.
pub(super) struct Lines(Vec<usize>);

impl Lines {
    pub(super) fn of(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    pub(super) fn at(&self, offset: usize) -> u64 {
        self.0.partition_point(|&end| end < offset) as u64 + 1
    }
}
