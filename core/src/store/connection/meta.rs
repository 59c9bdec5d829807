//! Answers to the meta commands.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Exchange, send_value};
use crate::protocol::words::{put_line, put_number, put_word};
use crate::protocol::{
    KeyBuffer, MAX_OPAQUE_FLAG, MetaRequest, MetaVerb, OPAQUE_TOO_LONG, decode_key,
};
use crate::store::engine::Slot;
use crate::store::live::{CountError, Update, WriteError};
use crate::store::rules::{Direction, Mode, NEVER, Refusal, Write};

/// An error line, which takes the place of whatever the reply had so far.
type Answered = Result<(), &'static str>;

fn refusal_code(refusal: Refusal) -> &'static [u8] {
    match refusal {
        Refusal::NotStored => b"NS",
        Refusal::Exists => b"EX",
        Refusal::NotFound => b"NF",
    }
}

fn put_key(out: &mut Vec<u8>, key: &[u8], base64: bool) {
    if base64 {
        out.extend_from_slice(STANDARD.encode(key).as_bytes());
    } else {
        out.extend_from_slice(key);
    }
}

/// Echoes `O` and `k`, which every command does, and ignores any other flag.
#[inline]
fn echo(out: &mut Vec<u8>, flag: &[u8], key: &[u8], base64: bool) -> Answered {
    match flag[0] {
        b'O' if flag.len() > MAX_OPAQUE_FLAG => return Err(OPAQUE_TOO_LONG),
        b'O' => put_word(out, flag),
        b'k' => {
            put_word(out, b"k");
            put_key(out, key, base64);
            out.extend_from_slice(if base64 { b" b" } else { b"" });
        }
        _ => {}
    }
    Ok(())
}

/// An item that has already expired shows a huge TTL, as it does on the real server.
fn put_ttl(out: &mut Vec<u8>, expires: u32, now: u32) {
    let ttl = if expires == NEVER { -1 } else { i64::from(expires.wrapping_sub(now)) };
    put_number(out, b" t", ttl);
}

impl Exchange<'_> {
    pub(super) fn meta(&mut self, request: &MetaRequest<'_>) {
        let mut buffer: KeyBuffer;
        let mut key = request.key;
        if request.flags.base64 {
            buffer = [0; _];
            key = decode_key(key, &mut buffer).unwrap_or(key);
        }
        let start = self.out.len();
        let answered = match request.verb {
            MetaVerb::Get => self.meta_get(request, key),
            MetaVerb::Set => self.meta_set(request, key),
            MetaVerb::Delete => self.meta_delete(request, key),
            MetaVerb::Arithmetic => self.meta_count(request, key),
            MetaVerb::Debug => return self.meta_debug(key),
            MetaVerb::Noop => return put_line(self.out, "MN"),
        };
        if let Err(line) = answered {
            self.out.truncate(start);
            put_line(self.out, line);
        }
    }

    /// A reply that says nothing of an item. A `dull` one is left out under `q`.
    fn bare_reply(
        &mut self,
        code: &[u8],
        dull: bool,
        request: &MetaRequest,
        key: &[u8],
    ) -> Answered {
        let start = self.out.len();
        self.out.extend_from_slice(code);
        for flag in request.words {
            echo(self.out, flag, key, request.flags.base64)?;
        }
        put_line(self.out, "");
        if dull && request.flags.quiet {
            self.out.truncate(start);
        }
        Ok(())
    }

    fn meta_get(&mut self, request: &MetaRequest<'_>, key: &[u8]) -> Answered {
        let flags = &request.flags;
        let found = self.store.find(key);
        let vivified = || flags.vivify.and_then(|_| self.store.create(key, b"", NEVER));
        let Some(slot) = found.or_else(vivified) else {
            self.store.count_read(None, false);
            return self.bare_reply(b"EN", true, request, key);
        };
        let described = self.describe_hit(request, slot, found.is_none());
        // These flags make the server put off the bump, and so lose it to an error.
        let is_late = || request.words.into_iter().any(|flag| b"NTRlh".contains(&flag[0]));
        if described.is_ok() {
            self.store.count_read(Some(slot), flags.ttl.is_some());
        }
        if !flags.no_bump && (described.is_ok() || !is_late()) {
            self.store.engine.note_hit(slot);
        }
        described
    }

    fn describe_hit(&mut self, request: &MetaRequest<'_>, slot: Slot, created: bool) -> Answered {
        let (store, out, flags) = (&*self.store, &mut *self.out, &request.flags);
        let (item, now) = (store.engine.item(slot), store.engine.now());
        let deadline = |ttl: Option<i32>| store.deadline(ttl.unwrap_or(0));
        let (mut entry, mut claims) = (item.entry(), created);
        if flags.value {
            put_number(out, b"VA ", item.value().len());
        } else {
            out.extend_from_slice(b"HD");
        }
        let described = request.words.into_iter().try_for_each(|flag| {
            match flag[0] {
                b'T' => entry = entry.touched(deadline(flags.ttl)),
                b'N' if created => entry = entry.touched(deadline(flags.vivify)),
                b'R' => claims |= entry.wants_refill(deadline(flags.recache)),
                b's' => put_number(out, b" s", item.value().len()),
                b't' => put_ttl(out, entry.expires, now),
                b'c' => put_number(out, b" c", entry.cas),
                b'f' => put_number(out, b" f", item.payload.flags),
                b'l' => put_number(out, b" l", now - item.time),
                b'h' => put_number(out, b" h", u8::from(item.was_fetched())),
                _ => echo(out, flag, item.key(), item.payload.base64)?,
            }
            Ok(())
        });
        if described.is_ok() {
            let lease = entry.lease(claims);
            let marks = [(lease.taken, b"Z"), (lease.stale, b"X"), (lease.won, b"W")];
            marks.iter().filter(|(is_set, _)| *is_set).for_each(|(_, mark)| put_word(out, *mark));
            put_line(out, "");
            if flags.value {
                send_value(item, b"\r\n", out, self.backlog);
            }
        }
        if entry != item.entry() {
            self.store.set_entry(slot, entry);
        }
        described
    }

    fn meta_set(&mut self, request: &MetaRequest<'_>, key: &[u8]) -> Answered {
        let MetaRequest { flags, data, words, .. } = *request;
        let write = Write {
            mode: flags.write_mode().unwrap_or(Mode::Set),
            expires: self.store.deadline(flags.ttl.unwrap_or(0)),
            cas: flags.cas.unwrap_or(0),
            accept_old: flags.invalidate,
        };
        let (client_flags, base64) = (flags.client_flags.unwrap_or(0), flags.base64);
        let outcome = self.store.update(Update { key, data, flags: client_flags, write, base64 });
        let (code, cas) = match outcome {
            Ok(_) if flags.quiet => return Ok(()),
            Ok(cas) => (&b"HD"[..], cas),
            Err(WriteError::Refused(refusal)) => (refusal_code(refusal), 0),
            Err(error) => {
                if error != WriteError::BadChunk {
                    self.store.drop_key(key);
                }
                return Err(self.failed_write(error));
            }
        };
        self.out.extend_from_slice(code);
        for flag in words {
            match flag[0] {
                b'c' => put_number(self.out, b" c", cas),
                _ => echo(self.out, flag, key, base64)?,
            }
        }
        put_line(self.out, "");
        Ok(())
    }

    fn meta_delete(&mut self, request: &MetaRequest<'_>, key: &[u8]) -> Answered {
        let (store, flags) = (&mut *self.store, &request.flags);
        match store.find_to_delete(key, flags.cas) {
            Ok(slot) if flags.invalidate => {
                let expires = flags.ttl.map(|ttl| store.deadline(ttl));
                let entry = store.engine.item(slot).entry().invalidated(store.next_cas(), expires);
                store.set_entry(slot, entry);
            }
            Ok(slot) => store.delete_slot(slot),
            Err(refusal) => {
                store.counters.delete_misses += u64::from(refusal == Refusal::Exists);
                return self.bare_reply(refusal_code(refusal), false, request, key);
            }
        }
        self.bare_reply(b"HD", true, request, key)
    }

    fn meta_count(&mut self, request: &MetaRequest<'_>, key: &[u8]) -> Answered {
        let (store, flags) = (&mut *self.store, &request.flags);
        let direction = flags.direction().unwrap_or(Direction::Up);
        let counted = store.count(key, direction, flags.delta.unwrap_or(1), flags.cas.unwrap_or(0));
        let value = counted.as_ref().map_or(flags.initial.unwrap_or(0), |counted| counted.value);
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(value).as_bytes();
        // The server gives `T` to the old item of a counter that has outgrown its place.
        let (slot, created, takes_ttl) = match counted {
            Ok(counted) => (counted.slot, false, counted.in_place),
            Err(CountError::Refused(Refusal::NotFound)) if flags.vivify.is_some() => {
                let slot = store.create(key, digits, NEVER);
                (slot.ok_or("SERVER_ERROR Out of memory allocating new item")?, true, true)
            }
            Err(CountError::Refused(refusal)) => {
                let missed = refusal == Refusal::NotFound;
                store.counters.count_misses[direction as usize] += u64::from(missed);
                return self.bare_reply(refusal_code(refusal), false, request, key);
            }
            Err(error) => return Err(error.line()),
        };
        let (out, mut entry) = (&mut *self.out, store.engine.item(slot).entry());
        let start = out.len();
        if flags.value {
            put_number(out, b"VA ", digits.len());
        } else {
            out.extend_from_slice(b"HD");
        }
        let described = request.words.into_iter().try_for_each(|flag| {
            match flag[0] {
                b'T' => entry = entry.touched(store.deadline(flags.ttl.unwrap_or(0))),
                b'N' if created => entry = entry.touched(store.deadline(flags.vivify.unwrap_or(0))),
                b't' => put_ttl(out, entry.expires, store.engine.now()),
                b'c' => put_number(out, b" c", entry.cas),
                _ => echo(out, flag, key, flags.base64)?,
            }
            Ok(())
        });
        if takes_ttl {
            store.set_entry(slot, entry);
        }
        put_line(out, "");
        if flags.value {
            put_line(out, digits);
        }
        if flags.quiet && !created {
            out.truncate(start);
        }
        described
    }

    fn meta_debug(&mut self, key: &[u8]) {
        self.store.counters.cmd_meta += 1;
        let Some(slot) = self.store.find(key) else { return put_line(self.out, "EN") };
        let engine = &self.store.engine;
        let (item, now) = (engine.item(slot), engine.now());
        // This release prints the time left with its sign reversed.
        let ttl =
            if item.expires() == NEVER { -1 } else { now.wrapping_sub(item.expires()) as i32 };
        self.out.extend_from_slice(b"ME ");
        put_key(self.out, key, item.payload.base64);
        self.put_item_details(slot, ttl.into(), (now - item.time).into());
        put_line(self.out, "");
    }

    /// The fields that `me` and a metadump share.
    pub(super) fn put_item_details(&mut self, slot: Slot, expiry: i64, last_access: u64) {
        let (item, (class, size)) = (self.store.engine.item(slot), self.store.engine.listing(slot));
        put_number(self.out, b" exp=", expiry);
        put_number(self.out, b" la=", last_access);
        put_number(self.out, b" cas=", item.payload.cas);
        put_word(self.out, if item.was_fetched() { b"fetch=yes" } else { b"fetch=no" });
        put_number(self.out, b" cls=", class + 1);
        put_number(self.out, b" size=", size);
    }
}
