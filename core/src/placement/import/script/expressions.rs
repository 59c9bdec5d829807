//! Expressions. Literals and joined strings have values; the rest is read only to get past it.

use super::tokens::Token;
use super::{Call, Object, Place, Reader};
use crate::Result;
use crate::placement::import::node::{Item, Kind, Node, check_nesting};

/// Methods and functions that change the list or table that they are given.
const MUTATORS: [&str; 20] = [
    "append",
    "extend",
    "insert",
    "update",
    "pop",
    "remove",
    "sort",
    "reverse",
    "clear",
    "setdefault",
    "array_push",
    "array_pop",
    "array_shift",
    "array_unshift",
    "array_splice",
    "shuffle",
    "rsort",
    "usort",
    "unset",
    "del",
];

impl Reader<'_> {
    pub(super) fn expression(&mut self) -> Result<Node> {
        self.nested(Self::joined)
    }

    fn joined(&mut self) -> Result<Node> {
        let (line, joiner) = (self.line(), if self.php { "." } else { "+" });
        let (mut value, mut questions) = (None::<Node>, 0);
        let mut known = true;
        loop {
            match *self.peek() {
                Token::Mark(":") if questions > 0 => questions -= 1,
                Token::Mark("," | ";" | ")" | "]" | "}" | "=>" | ":" | "=")
                | Token::Indent(_)
                | Token::End => break,
                Token::Mark("{") if self.php => {
                    self.next();
                    self.block(line)?;
                    return Ok(Node::new(line, Kind::Computed));
                }
                Token::Mark(mark) if mark == joiner => {}
                Token::Mark(mark) if !matches!(mark, "(" | "[" | "{") => {
                    questions += usize::from(mark == "?");
                    known = false;
                }
                _ => {
                    let operand = self.operand()?;
                    match (value.as_mut().map(|value| &mut value.kind), operand.kind) {
                        (None, kind) => value = Some(Node::new(operand.line, kind)),
                        (Some(Kind::Text(text)), Kind::Text(more))
                            if self.php || !is_number(text) =>
                        {
                            text.push_str(&more)
                        }
                        (Some(Kind::Items(items)), Kind::Items(more)) if !self.php => {
                            items.extend(more)
                        }
                        _ => known = false,
                    }
                    continue;
                }
            }
            self.next();
        }
        Ok(value.filter(|_| known).unwrap_or(Node::new(line, Kind::Computed)))
    }

    fn operand(&mut self) -> Result<Node> {
        let line = self.line();
        let kind = match self.next() {
            Token::Text(text) => Kind::Text(text),
            Token::Number(number) => Kind::Text(number.replace('_', "")),
            Token::Mark("[") => Kind::Items(self.items("]", line)?),
            Token::Mark("{") => Kind::Items(self.items("}", line)?),
            Token::Mark("(") => {
                let mut items = self.items(")", line)?;
                let is_tuple = items.len() != 1 || self.tokens[self.at - 2].0 == Token::Mark(",");
                if is_tuple { Kind::Items(items) } else { items.remove(0).value.kind }
            }
            Token::Word(word) => match word.to_lowercase().as_str() {
                flag @ ("true" | "false") => Kind::Text(flag.into()),
                "null" | "none" => Kind::Null,
                "array" | "dict" if self.eat("(") => Kind::Items(self.items(")", line)?),
                "new" if self.php => self.new_object(line)?,
                "function" | "fn" if self.php => self.parameters(),
                _ => return self.named(word, line),
            },
            _ => Kind::Computed,
        };
        self.rest_of_chain(Node::new(line, kind))
    }

    /// Reads the items of a list, table or call, after its opening bracket.
    pub(super) fn items(&mut self, close: &str, line: u64) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            let mut item = Item { key: None, value: Node::new(self.line(), Kind::Computed) };
            let names_argument = close == ")"
                && self.tokens.get(self.at + 1).is_some_and(|(next, _)| {
                    *next == Token::Mark(if self.php { ":" } else { "=" })
                });
            if let (true, Token::Word(name)) = (names_argument, self.peek()) {
                item.key = Some((*name).into());
                self.at += 2;
            }
            item.value = self.expression()?;
            if self.eat("=>") || self.eat(":") {
                let value = self.expression()?;
                item = match item.value.kind {
                    Kind::Text(key) | Kind::Constant(key) => Item { key: Some(key), value },
                    _ => Item { key: None, value: Node::new(value.line, Kind::Computed) },
                };
            }
            match *self.peek() {
                Token::End => return Err(Self::unclosed(line)),
                Token::Mark(mark) if mark == close => {}
                Token::Mark(",") => drop(self.next()),
                _ => {
                    self.next();
                    item.value.kind = Kind::Computed;
                }
            }
            items.push(item);
        }
        Ok(items)
    }

    fn new_object(&mut self, line: u64) -> Result<Kind> {
        let Token::Word(class) = *self.peek() else { return Ok(Kind::Computed) };
        self.next();
        if self.eat("(") {
            self.items(")", line)?;
        }
        self.script.objects.push(Object { class: class.into(), branch: self.branch() });
        Ok(Kind::Object(self.script.objects.len() - 1))
    }

    /// Passes a function's name and parameters, which hide any variables of the same names.
    fn parameters(&mut self) -> Kind {
        while !matches!(self.peek(), Token::Mark("{" | ";" | "=>") | Token::End) {
            if let Token::Word(name) = self.next() {
                self.script.variables.remove(name);
            }
        }
        Kind::Computed
    }

    /// Reads what starts with a name: a variable or a part of one, an assignment, or a call.
    fn named(&mut self, word: &str, line: u64) -> Result<Node> {
        let name = word.trim_start_matches("self::").trim_start_matches("static::");
        let mut place = Place { name: name.into(), keys: vec![] };
        let mut method = None;
        while method.is_none() {
            if self.eat("[") {
                place.keys.push(self.items("]", line)?.pop().map(|item| item.value));
                check_nesting(place.keys.len(), line)?;
            } else if let Some(member) = self.member() {
                match self.peek() {
                    Token::Mark("(") => method = Some(member),
                    _ => place.name += &format!("->{member}"),
                }
            } else {
                break;
            }
        }
        if !self.eat("(") {
            return match self.assignment(place.clone())? {
                // `$a = $b = new Memcached` names one object twice.
                true => self
                    .object_at(&place, line)
                    .map(|object| Node::new(line, object.map_or(Kind::Computed, Kind::Object))),
                false => self.value_of(&place, line),
            };
        }
        let first_word = self.peek().clone();
        let arguments = self.items(")", line)?;
        let (receiver, method) = match method {
            Some(method) => (Some(place), method.to_lowercase()),
            None => (None, place.name.to_lowercase()),
        };
        if MUTATORS.contains(&method.as_str()) {
            let argument = if let Token::Word(name) = first_word {
                Some(Place { name: name.into(), keys: vec![] })
            } else {
                None
            };
            if let Some(changed) = receiver
                .clone()
                .or(argument)
                .filter(|place| self.script.variables.contains_key(&place.name))
            {
                self.assign(changed, Node::new(line, Kind::Computed), line)?;
            }
        }
        if let ("define", [name, value]) = (method.as_str(), &arguments[..])
            && let Some(name) = name.value.text()
        {
            self.assign(Place { name: name.into(), keys: vec![] }, value.value.clone(), line)?;
        }
        let object =
            receiver.as_ref().map(|place| self.object_at(place, line)).transpose()?.flatten();
        let conditional = self.branch()
            != object.and_then(|object| self.script.objects[object].branch)
            && self.branch().is_some();
        let receiver = receiver.map(|place| place.name).unwrap_or_default();
        self.script.calls.push(Call { receiver, object, method, arguments, conditional, line });
        self.rest_of_chain(Node::new(line, Kind::Computed))
    }

    fn object_at(&mut self, place: &Place, line: u64) -> Result<Option<usize>> {
        let is_table = |name| {
            self.script
                .variables
                .get(name)
                .is_some_and(|variable| !variable.value.items().is_empty())
        };
        if place.keys.iter().any(Option::is_none)
            || (place.keys.is_empty() && is_table(&place.name))
        {
            return Ok(None);
        }
        Ok(match self.value_of(place, line)?.kind {
            Kind::Object(object) => Some(object),
            _ => None,
        })
    }

    /// Reads `->name`, or Python's `.name`.
    fn member(&mut self) -> Option<String> {
        let arrow = match self.peek() {
            Token::Mark("->" | "?->") => self.php,
            Token::Mark(".") => !self.php,
            _ => false,
        };
        let Some((Token::Word(name), _)) = self.tokens.get(self.at + 1).filter(|_| arrow) else {
            return None;
        };
        let name = (*name).to_owned();
        self.at += 2;
        Some(name)
    }

    /// Passes the calls, members and indexes that follow a value, which make it unknown.
    fn rest_of_chain(&mut self, mut value: Node) -> Result<Node> {
        loop {
            let line = self.line();
            if self.eat("(") {
                self.items(")", line)?;
            } else if self.eat("[") {
                self.items("]", line)?;
            } else if let Some(method) = self.member() {
                if self.eat("(") {
                    let arguments = self.items(")", line)?;
                    let (receiver, method) = ("client".into(), method.to_lowercase());
                    let conditional = self.branch().is_some();
                    self.script.calls.push(Call {
                        receiver,
                        object: None,
                        method,
                        arguments,
                        conditional,
                        line,
                    });
                }
            } else {
                return Ok(value);
            }
            value.kind = Kind::Computed;
        }
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok()
}
