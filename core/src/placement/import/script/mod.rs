//! Follows the literals of a PHP or Python file through its variables, without running anything.
//! What depends on a function, a condition or a loop is [`Kind::Computed`].

mod expressions;
mod tokens;

use std::collections::BTreeMap;

use super::node::{Expansion, Item, Kind, Node, check_nesting};
use crate::{Code, Error, Result};
use tokens::Token;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Php,
    Python,
}

/// What a file assigns, returns, makes and calls.
#[derive(Default)]
pub(super) struct Script {
    pub(super) calls: Vec<Call>,
    pub(super) objects: Vec<Object>,
    variables: BTreeMap<String, Variable>,
    /// Values that were returned, or that stand alone.
    results: Vec<Node>,
}

pub(super) struct Call {
    /// The object as written, or nothing for a function.
    pub(super) receiver: String,
    /// The object's index, where the file makes it.
    pub(super) object: Option<usize>,
    /// In lower case.
    pub(super) method: String,
    pub(super) arguments: Vec<Item>,
    /// Whether it is in a branch or loop that the object was not made in.
    pub(super) conditional: bool,
    pub(super) line: u64,
}

pub(super) struct Object {
    pub(super) class: String,
    branch: Branch,
}

struct Variable {
    value: Node,
    /// Where it was last changed. Outside that branch its value is not known.
    branch: Branch,
    line: u64,
}

/// A branch or loop body, by the position of its first token. The file itself has none.
type Branch = Option<usize>;

impl Script {
    pub(super) fn read(text: &str, language: Language) -> Result<Self> {
        let mut reader = Reader {
            tokens: tokens::split(text, language)?,
            at: 0,
            php: language == Language::Php,
            depth: 0,
            branches: vec![],
            expansion: Expansion::default(),
            script: Self::default(),
        };
        while *reader.peek() != Token::End {
            reader.statement()?;
        }
        Ok(reader.script)
    }

    /// A variable's value at the end of the file.
    pub(super) fn final_value(&self, name: &str) -> Option<Node> {
        self.variables.get(name).map(|variable| match variable.branch {
            None => variable.value.clone(),
            Some(_) => Node::new(variable.line, Kind::Computed),
        })
    }

    /// What the file returns, and then each variable.
    pub(super) fn final_values(&self) -> Vec<(&str, Node)> {
        let variables =
            self.variables.keys().filter_map(|name| Some((name.as_str(), self.final_value(name)?)));
        let results = self.results.iter().map(|node| ("", node.clone()));
        // A returned array has taken in the variables that it is made of.
        results.chain(variables.filter(|_| self.results.is_empty())).collect()
    }
}

struct Reader<'a> {
    tokens: Vec<(Token<'a>, u64)>,
    at: usize,
    php: bool,
    depth: usize,
    /// The open branches, each with its Python indentation.
    branches: Vec<(usize, usize)>,
    expansion: Expansion,
    script: Script,
}

/// A variable and the keys under it. `None` is PHP's `[]`, which appends.
#[derive(Clone)]
struct Place {
    name: String,
    keys: Vec<Option<Node>>,
}

const BRANCHING: [&str; 13] = [
    "if", "elif", "elseif", "else", "for", "foreach", "while", "switch", "match", "catch",
    "except", "def", "do",
];
const MODIFIERS: [&str; 8] =
    ["public", "protected", "private", "static", "const", "var", "final", "global"];

impl<'a> Reader<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.at].0
    }

    fn line(&self) -> u64 {
        self.tokens[self.at].1
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.at += usize::from(token != Token::End);
        token
    }

    fn eat(&mut self, mark: &str) -> bool {
        let found = matches!(self.peek(), Token::Mark(next) if *next == mark);
        self.at += usize::from(found);
        found
    }

    fn branch(&self) -> Branch {
        self.branches.last().map(|&(branch, _)| branch)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        check_nesting(self.depth, self.line())?;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn unclosed(line: u64) -> Error {
        Error::new(Code::TruncatedInput, "the bracket opened here is never closed").at_line(line)
    }

    /// Reads one statement, and always at least one token.
    fn statement(&mut self) -> Result<()> {
        let start = self.at;
        match *self.peek() {
            Token::Indent(indent) => {
                self.next();
                self.branches.retain(|&(_, opened_at)| opened_at < indent);
                if matches!(self.peek(), Token::Word(word) if BRANCHING.contains(word)) {
                    self.branches.push((self.at, indent));
                    check_nesting(self.branches.len(), self.line())?;
                    self.next();
                }
            }
            Token::Word(word) if self.php && BRANCHING.contains(&word.to_lowercase().as_str()) => {
                self.php_branch()?
            }
            Token::Word(word) if self.php && MODIFIERS.contains(&word) => drop(self.next()),
            Token::Word("return") => {
                self.next();
                let value = self.expression()?;
                self.keep(value);
            }
            _ => {
                let value = self.expression()?;
                self.keep(value);
                // An annotated name: `CACHES: dict = ...`.
                if let (false, Token::Word(name), Token::Mark(":")) =
                    (self.php, self.tokens[start].0.clone(), self.peek())
                    && self.at == start + 1
                    && name != "try"
                    && matches!(self.tokens[start - 1].0, Token::Indent(_))
                {
                    while !matches!(self.peek(), Token::Mark("=") | Token::Indent(_) | Token::End) {
                        self.next();
                    }
                    self.assignment(Place { name: name.into(), keys: vec![] })?;
                }
                self.at += usize::from(self.at == start && *self.peek() != Token::End);
            }
        }
        Ok(())
    }

    fn keep(&mut self, value: Node) {
        if !value.items().is_empty() {
            self.script.results.push(value);
        }
    }

    fn php_branch(&mut self) -> Result<()> {
        let (start, line) = (self.at, self.line());
        let keyword = self.next();
        if keyword == Token::Word("else") && *self.peek() == Token::Word("if") {
            return Ok(());
        }
        if self.eat("(") {
            self.items(")", line)?;
        }
        let condition: Vec<Token<'a>> =
            self.tokens[start..self.at].iter().map(|(token, _)| token.clone()).collect();
        for token in condition.iter().skip_while(|token| **token != Token::Word("as")) {
            if let Token::Word(name) = token {
                self.script.variables.remove(*name);
            }
        }
        // A persistent client is filled only when it is empty, which gives the same list.
        let fills_once = condition
            .iter()
            .any(|token| matches!(token, Token::Word("getServerList" | "isPristine")));
        let outer = self.branches.len();
        if !fills_once {
            self.branches.push((start, 0));
        }
        self.nested(|reader| {
            if reader.eat(":") {
                let closes = |word: &str| {
                    word.starts_with("else")
                        || word.strip_prefix("end").is_some_and(|rest| BRANCHING.contains(&rest))
                };
                while !matches!(reader.peek(), Token::Word(word) if closes(word))
                    && *reader.peek() != Token::End
                {
                    reader.statement()?;
                }
                return Ok(());
            }
            reader.statement()
        })?;
        self.branches.truncate(outer);
        Ok(())
    }

    /// Reads PHP statements up to the `}` that closes them.
    fn block(&mut self, line: u64) -> Result<()> {
        self.nested(|reader| {
            while !reader.eat("}") {
                if *reader.peek() == Token::End {
                    return Err(Self::unclosed(line));
                }
                reader.statement()?;
            }
            Ok(())
        })
    }

    fn value_of(&mut self, place: &Place, line: u64) -> Result<Node> {
        let Some(variable) = self.script.variables.get(&place.name) else {
            let constant = self.php && place.keys.is_empty() && !place.name.contains('$');
            return Ok(Node::new(
                line,
                if constant { Kind::Constant(place.name.clone()) } else { Kind::Computed },
            ));
        };
        let open = |branch| self.branches.iter().any(|&(open, _)| open == branch);
        if !variable.branch.is_none_or(open) && !matches!(variable.value.kind, Kind::Object(_)) {
            return Ok(Node::new(variable.line, Kind::Computed));
        }
        self.expansion.spend(variable.value.items().len() * place.keys.len(), line)?;
        let found = place.keys.iter().try_fold(&variable.value, |node, key| {
            let key = key.as_ref()?.text()?;
            node.get(key).or_else(|| Some(&node.items().get(key.parse::<usize>().ok()?)?.value))
        });
        found.map_or(Ok(Node::new(line, Kind::Computed)), |node| self.expansion.copy(node))
    }

    /// Reads `= value`, or an operator that changes a value, if one comes next.
    fn assignment(&mut self, place: Place) -> Result<bool> {
        let line = self.line();
        let plain = self.eat("=");
        if !plain && !["+=", "-=", ".=", "|=", "*=", "??="].iter().any(|mark| self.eat(mark)) {
            return Ok(false);
        }
        let value = self.expression()?;
        self.assign(place, if plain { value } else { Node::new(line, Kind::Computed) }, line)?;
        Ok(true)
    }

    fn assign(&mut self, Place { name, keys }: Place, mut value: Node, line: u64) -> Result<()> {
        let branch = self.branch();
        if keys.is_empty() {
            self.script.variables.insert(name, Variable { value, branch, line });
            return Ok(());
        }
        let fresh = Variable { value: Node::new(line, Kind::Items(vec![])), branch: None, line };
        let variable = self.script.variables.entry(name).or_insert(fresh);
        if variable.branch != branch {
            value = Node::new(line, Kind::Computed);
        }
        let mut node = &mut variable.value;
        for key in keys {
            let key = key.map(|key| key.text().map(str::to_owned));
            if matches!(node.kind, Kind::Null) {
                node.kind = Kind::Items(vec![]);
            }
            if key == Some(None) || !matches!(node.kind, Kind::Items(_)) {
                *node = Node::new(line, Kind::Computed);
                return Ok(());
            }
            let Kind::Items(items) = &mut node.kind else { return Ok(()) };
            let key = key.flatten();
            let found = key.as_ref().and_then(|key| {
                let unkeyed = key.parse().ok().filter(|&index: &usize| {
                    items.get(index).is_some_and(|item| item.key.is_none())
                });
                unkeyed.or_else(|| items.iter().rposition(|item| item.key.as_ref() == Some(key)))
            });
            self.expansion.spend(if key.is_some() { items.len() } else { 0 }, line)?;
            let index = found.unwrap_or_else(|| {
                items.push(Item { key, value: Node::new(line, Kind::Null) });
                items.len() - 1
            });
            node = &mut items[index].value;
        }
        *node = value;
        Ok(())
    }
}
