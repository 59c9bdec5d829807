//! The wording of explanations.

use super::printable;
use crate::protocol::words::signed32;
use crate::protocol::{
    BAD_FORMAT, BinaryFault, Direction, ERROR, HangUp, MAX_KEY_LEN, MAX_RELATIVE_TTL, MetaVerb,
    Mode, TextRequest, Words,
};
use crate::report::{Unit, plural};

pub(super) const DELETE: &str = "delete the item";

/// When something with this TTL happens.
fn when(ttl: i64) -> String {
    match ttl {
        ..=0 => "at once".into(),
        _ if ttl <= MAX_RELATIVE_TTL.into() => format!("in {}", Unit::Seconds.format(ttl as f64)),
        _ => {
            let date = std::time::UNIX_EPOCH + std::time::Duration::from_secs(ttl as u64);
            format!("at {}, as a TTL over 30 days is a date", humantime::format_rfc3339(date))
        }
    }
}

fn expiry(ttl: i64) -> String {
    if ttl == 0 { "never expire".into() } else { format!("expire {}", when(ttl)) }
}

pub(super) fn read(keys: usize, with_cas: bool, touch: Option<i64>) -> String {
    let tokens = if with_cas { " with CAS tokens" } else { "" };
    let touch = touch.map(|ttl| format!("; have each hit {}", expiry(ttl))).unwrap_or_default();
    format!("read {}{tokens}{touch}", plural(keys as u64, "key"))
}

pub(super) fn write(mode: Mode, length: u64, ttl: Option<i64>) -> String {
    let size = plural(length, "byte");
    let condition = match mode {
        Mode::Append => return format!("add {size} after the value"),
        Mode::Prepend => return format!("add {size} before the value"),
        Mode::Set => "",
        Mode::Add => " if the key is absent",
        Mode::Replace => " if the key is present",
        Mode::Cas => " if the CAS token still matches",
    };
    format!("store {size}{condition}, to {}", expiry(ttl.unwrap_or(0)))
}

pub(super) fn count(direction: Direction, delta: u64) -> String {
    match direction {
        Direction::Up => format!("add {delta} to the counter"),
        Direction::Down => format!("take {delta} from the counter, stopping at 0"),
    }
}

pub(super) fn touch(ttl: i64) -> String {
    format!("have the item {}", expiry(ttl))
}

pub(super) fn flush(delay: i64) -> String {
    format!("drop every item {}", when(delay))
}

/// The meaning of a command that needs no figures.
pub(super) fn plain(name: &[u8]) -> &'static str {
    match name {
        b"mg" => "look the item up",
        b"md" => DELETE,
        b"me" => "describe the item without using it",
        b"mn" | b"noop" => "mark the end of a batch",
        b"version" => "ask for the server's version",
        b"quit" | b"quitq" => "close the connection",
        b"stats" | b"stat" => "ask for statistics",
        b"slabs" => "move slab pages, or tune their mover",
        b"lru" => "tune the LRU queues",
        b"lru_crawler" => "run or tune the crawler, or list the items held",
        b"cache_memlimit" => "change the memory limit",
        b"shutdown" => "stop the server",
        b"watch" => "stream the server's log",
        _ => "move the clock of a debug build",
    }
}

pub(super) fn with_request_flags(action: String, verb: MetaVerb, flags: Words<'_>) -> String {
    let (mut parts, mut returned) = (vec![action], Vec::new());
    for flag in flags.filter(|_| verb != MetaVerb::Debug) {
        let seconds = i64::from(signed32(&flag[1..]).unwrap_or(0));
        match (flag[0], verb) {
            (b'v', _) => returned.push("value"),
            (b'c', _) => returned.push("CAS token"),
            (b'f', _) => returned.push("client flags"),
            (b'h', _) => returned.push("whether it was read before"),
            (b'k', _) => returned.push("key"),
            (b'l', _) => returned.push("idle time"),
            (b's', _) => returned.push("size"),
            (b't', _) => returned.push("TTL"),
            (b'q', MetaVerb::Get) => parts.push("no reply to a miss".into()),
            (b'q', _) => parts.push("no reply to success".into()),
            (b'u', _) => parts.push("leave its place in the LRU".into()),
            (b'I', MetaVerb::Set) => parts.push("with an older token, store it as stale".into()),
            (b'C', MetaVerb::Delete | MetaVerb::Arithmetic) => {
                parts.push("only if the CAS token still matches".into());
            }
            (b'N', MetaVerb::Get) => {
                parts.push(format!("on a miss, take a lease, to {}", expiry(seconds)));
            }
            (b'N', _) => parts.push(format!("on a miss, create it, to {}", expiry(seconds))),
            (b'R', _) => parts.push(format!("take a lease if under {seconds} s are left")),
            (b'T', _) if verb != MetaVerb::Set => {
                parts.push(format!("have it {}", expiry(seconds)))
            }
            _ => {}
        }
    }
    parts.extend((!returned.is_empty()).then(|| format!("return {}", returned.join(", "))));
    parts.join("; ")
}

pub(super) fn with_reply_flags(outcome: String, flags: Words<'_>) -> String {
    flags.fold(outcome, |sentence, flag| match flag {
        b"W" => sentence + "; this client has the lease and should refill it",
        b"X" => sentence + "; the value is stale",
        b"Z" => sentence + "; another client has the lease",
        _ => sentence,
    })
}

pub(super) fn status(word: &[u8]) -> &'static str {
    match word {
        b"END" => "the end of the list; any key not in it missed",
        b"STORED" => "stored",
        b"NOT_STORED" | b"NS" => "not stored, as the key's presence did not suit the command",
        b"EXISTS" | b"EX" => "refused, as the item changed since its CAS token was read",
        b"NOT_FOUND" | b"NF" => "no such item",
        b"EN" => "a miss",
        b"DELETED" => "deleted",
        b"TOUCHED" => "the TTL is changed",
        b"OK" | b"HD" | b"RESET" => "done",
        b"MN" => "the end of a batch",
        b"ME" | b"ITEM" => "one item held",
        b"PREFIX" => "the statistics of one key prefix",
        b"VERSION" => "the server's version",
        b"ERROR" => "the command is unknown, or has the wrong number of words",
        b"CLIENT_ERROR" => "the request was malformed",
        b"SERVER_ERROR" => "the server could not do it",
        _ => "refused",
    }
}

/// The likeliest cause of a refused line.
pub(super) fn rejection(name: &[u8], rest: Words<'_>, reply: &str) -> String {
    let is_known = |name: &[u8]| {
        MetaVerb::named(name).is_some() || TextRequest::parse(name, Words::default()).is_some()
    };
    let long_key = rest.map(<[u8]>::len).find(|&length| length > MAX_KEY_LEN);
    match (reply, long_key) {
        (ERROR, _) if name.is_empty() => "an empty line".into(),
        (ERROR, _) if is_known(name) => "the wrong number of words; has the key a space?".into(),
        (ERROR, _) if is_known(&name.to_ascii_lowercase()) => "commands are in lower case".into(),
        (ERROR, _) => {
            format!("\"{}\" is no command; it may be the data of a refused write", printable(name))
        }
        (BAD_FORMAT, Some(length)) => format!("a key has {length} bytes, and the limit is 250"),
        (BAD_FORMAT, None) => "a number is missing or malformed; has the key a space?".into(),
        _ => "an argument is malformed".into(),
    }
}

pub(super) fn fault(fault: BinaryFault) -> &'static str {
    match fault {
        BinaryFault::UnknownCommand => "the opcode is unknown, or needs SASL",
        BinaryFault::BadLengths => "key and extras are longer than the body; the server hangs up",
        BinaryFault::BadShape => "key, extras or value do not suit the opcode; the server hangs up",
    }
}

pub(super) fn hang_up(reason: HangUp) -> &'static str {
    match reason {
        HangUp::LongLine => "the line is too long",
        HangUp::Http => "this is an HTTP request",
        HangUp::BadMagic => "a packet does not start with 0x80",
    }
}
