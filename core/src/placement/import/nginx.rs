//! nginx `upstream` blocks.

use std::collections::HashSet;

use super::pool::{ListedServer, Pool, Trap, computed};
use crate::{Code, Error, Result};

/// Words up to a `;`, `{` or `}`.
struct Directive {
    words: Vec<String>,
    end: char,
    line: u64,
}

pub(super) fn read(text: &str) -> Result<Vec<Pool>> {
    let directives = directives(text);
    let passed_to = |directive: &str| -> HashSet<&String> {
        let passes = directives
            .iter()
            .filter(|found| found.words.first().is_some_and(|name| name == directive));
        passes.filter_map(|found| found.words.get(1)).collect()
    };
    let memcached = &passed_to("memcached_pass") | &passed_to("memc_pass");
    let (mut pools, mut rest) = (Vec::new(), &directives[..]);
    while let [directive, after @ ..] = rest {
        rest = after;
        if let ([upstream, name], '{') = (&directive.words[..], directive.end)
            && upstream.eq_ignore_ascii_case("upstream")
        {
            let length = rest.iter().position(|inner| inner.end == '}').ok_or_else(|| {
                Error::new(Code::TruncatedInput, "this upstream block is never closed")
                    .at_line(directive.line)
            })?;
            pools.push(pool(name, &rest[..=length], directive.line));
            rest = &rest[length..];
        }
    }
    // A whole nginx.conf also has upstreams for HTTP.
    if pools.iter().any(|pool| memcached.contains(&pool.name)) {
        pools.retain(|pool| memcached.contains(&pool.name));
    }
    Ok(pools)
}

fn pool(name: &str, body: &[Directive], line: u64) -> Pool {
    let mut pool = Pool::named(name);
    pool.set_client("nginx");
    let mut hashed = false;
    for Directive { words, end, line } in body {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            [] => {}
            _ if *end != ';' => {
                pool.fail(Error::malformed("this directive lacks its ;").at_line(*line))
            }
            ["server", address, ref parameters @ ..] => {
                add_server(&mut pool, address, parameters, *line)
            }
            ["hash", key, ref rest @ ..] => {
                hashed = true;
                if rest == ["consistent"] {
                    pool.set("consistent", true, *line);
                }
                pool.assume(format!("Keys are the values of {key}, which nginx hashes."));
            }
            ["include", ..] => pool.fail(computed("the list in an included file", *line)),
            _ => {}
        }
    }
    if !hashed && pool.servers.len() > 1 {
        let reason = "this upstream has no hash directive, so a key has no fixed server; add `hash $memcached_key consistent;`";
        pool.fail(Error::value(reason).at_line(line));
    }
    pool
}

fn add_server(pool: &mut Pool, address: &str, parameters: &[&str], line: u64) {
    if address.contains('$') || parameters.contains(&"resolve") {
        return pool.fail(computed("a server", line));
    }
    if parameters.contains(&"backup") {
        let message = format!("{address} is a backup server, which the hash method never uses.");
        return pool.warn(Trap::IgnoredSetting, line, message, format!("server {address};"));
    }
    let weight = parameters.iter().find_map(|parameter| parameter.strip_prefix("weight="));
    let mut server = ListedServer::from_parts(address, None, weight);
    if let Ok(listed) = &mut server {
        listed.server.down = parameters.contains(&"down");
        if !listed.port_written && !listed.server.is_socket() {
            listed.server.port = 80;
            let message =
                format!("{address} has no port, so nginx connects to port 80, not 11211.");
            pool.warn(Trap::UnexpectedPort, line, message, format!("server {address}:11211;"));
        }
    }
    pool.add(server, line);
}

fn directives(text: &str) -> Vec<Directive> {
    let mut all = Vec::new();
    let (mut words, mut word) = (Vec::new(), String::new());
    let (mut line, mut start, mut quote) = (1, 1, None);
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        if words.is_empty() && word.is_empty() {
            start = line;
        }
        line += u64::from(c == '\n');
        match c {
            '\\' => word.extend(characters.next_if(|&next| next != '\n')),
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => word.push(c),
            '"' | '\'' if word.is_empty() => quote = Some(c),
            '#' if word.is_empty() => while characters.next_if(|&next| next != '\n').is_some() {},
            '{' if word.ends_with('$') => {
                word.push(c);
                word.extend(std::iter::from_fn(|| {
                    characters.next_if(|&next| next != '}' && next != '\n')
                }));
                word.extend(characters.next_if_eq(&'}'));
            }
            _ if c.is_whitespace() || matches!(c, ';' | '{' | '}') => {
                words.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty()));
                if !c.is_whitespace() {
                    all.push(Directive { words: std::mem::take(&mut words), end: c, line: start });
                }
            }
            _ => word.push(c),
        }
    }
    all
}
