//! JSON and YAML as nodes.

use std::collections::HashMap;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use saphyr_parser::{Event, Parser, ScalarStyle};

use super::node::{Expansion, Item, Kind, Lines, Node, check_nesting};
use crate::{Error, Result};

/// Reads JSON, with the comments and trailing commas that real files have.
pub(super) fn json(text: &str) -> Result<Node> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())
        .map_err(|error| {
            Error::malformed(format!("not valid JSON: {}", error.kind().to_string().to_lowercase()))
                .at_line(error.line_display() as u64)
        })?;
    parsed.value.map_or(Ok(Node::new(1, Kind::Null)), |root| from_json(root, &Lines::of(text), 0))
}

fn from_json(value: ast::Value<'_>, lines: &Lines, depth: usize) -> Result<Node> {
    let line = lines.at(value.start());
    check_nesting(depth, line)?;
    let item = |key, value| Ok(Item { key, value: from_json(value, lines, depth + 1)? });
    let kind = match value {
        ast::Value::StringLit(text) => scalar(&text.value),
        ast::Value::NumberLit(number) => Kind::Text(number.value.into()),
        ast::Value::BooleanLit(flag) => Kind::Text(flag.value.to_string()),
        ast::Value::NullKeyword(_) => Kind::Null,
        ast::Value::Array(list) => Kind::Items(
            list.elements.into_iter().map(|value| item(None, value)).collect::<Result<_>>()?,
        ),
        ast::Value::Object(table) => {
            let fields = table.properties.into_iter();
            let items = fields.map(|field| item(Some(field.name.into_string()), field.value));
            Kind::Items(items.collect::<Result<_>>()?)
        }
    };
    Ok(Node::new(line, kind))
}

/// Deployment tools fill in these marks before the program reads the file.
fn scalar(text: &str) -> Kind {
    let templated = ["${", "{{", "<%", "%env("].iter().any(|mark| text.contains(mark));
    if templated && text.len() > 2 { Kind::Computed } else { Kind::Text(text.into()) }
}

/// A list or mapping that is still being read.
struct Open {
    node: Node,
    anchor: usize,
    is_mapping: bool,
    key: Option<Node>,
    merged: Vec<Item>,
}

/// Reads YAML, with its aliases and merge keys. Several documents read as one.
pub(super) fn yaml(text: &str) -> Result<Node> {
    let (mut open, mut anchors) = (Vec::<Open>::new(), HashMap::new());
    let (mut root, mut expansion) = (Vec::new(), Expansion::default());
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            Error::malformed(format!("not valid YAML: {}", error.info()))
                .at_line(error.marker().line() as u64)
        })?;
        let line = span.start.line() as u64;
        let (node, anchor) = match event {
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                check_nesting(open.len(), line)?;
                let is_mapping = matches!(event, Event::MappingStart(..));
                let node = Node::new(line, Kind::Items(vec![]));
                open.push(Open { node, anchor, is_mapping, key: None, merged: vec![] });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop() {
                Some(open) => open.close(),
                None => continue,
            },
            Event::Scalar(text, ScalarStyle::Plain, anchor, _)
                if matches!(&*text, "" | "~" | "null") =>
            {
                (Node::new(line, Kind::Null), anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Node::new(line, scalar(&text)), anchor),
            Event::Alias(anchor) => match anchors.get(&anchor) {
                Some(node) => (expansion.copy(node)?, 0),
                None => return Err(Error::malformed("an alias holds itself").at_line(line)),
            },
            _ => continue,
        };
        if anchor > 0 {
            anchors.insert(anchor, expansion.copy(&node)?);
        }
        match open.last_mut() {
            Some(parent) => parent.push(node),
            None => root.extend_from_slice(node.items()),
        }
    }
    Ok(Node::new(1, Kind::Items(root)))
}

impl Open {
    fn close(mut self) -> (Node, usize) {
        // Merged fields go first, so that the mapping's own replace them.
        if let Kind::Items(items) = &mut self.node.kind {
            items.splice(..0, self.merged);
        }
        (self.node, self.anchor)
    }

    fn push(&mut self, value: Node) {
        let Kind::Items(items) = &mut self.node.kind else { return };
        match self.key.take() {
            None if self.is_mapping => self.key = Some(value),
            None => items.push(Item { key: None, value }),
            Some(key) => match key.text() {
                Some("<<") => {
                    let merged = value.items().iter().rev().flat_map(|item| match item.key {
                        Some(_) => std::slice::from_ref(item),
                        None => item.value.items(),
                    });
                    self.merged.extend(merged.cloned());
                }
                Some(key) => items.push(Item { key: Some(key.into()), value }),
                // An unquoted `{{ template }}` reads as a mapping with a mapping for its key.
                None => items.push(Item { key: None, value: Node::new(key.line, Kind::Computed) }),
            },
        }
    }
}
