//! What each command does to one entry, as pure functions that know nothing of storage.
//!
//! A caller looks the key up, drops an [expired](Entry::is_expired) entry, and passes what is left.
//! Times are whole seconds on the server's clock, which starts at [`BOOT_TIME`].

pub use crate::protocol::{Direction, MAX_KEY_LEN, MAX_RELATIVE_TTL, Mode};

/// The clock of a server that has just started. Earlier times stand for "already expired".
pub const BOOT_TIME: u32 = 2;

/// The deadline of an entry that never expires.
pub const NEVER: u32 = 0;

/// The deadline of an entry that is born expired.
pub const PAST: u32 = 1;

/// When an entry given `ttl` at `now` expires, on a server whose clock read 0 at Unix time `epoch`.
#[inline]
pub fn deadline(ttl: i32, now: u32, epoch: u64) -> u32 {
    wide_deadline(ttl.into(), now, epoch)
}

/// A [`deadline`] for the binary protocol, whose unsigned dates go on past 2038.
#[inline]
pub fn wide_deadline(ttl: i64, now: u32, epoch: u64) -> u32 {
    match ttl {
        0 => NEVER,
        ..0 => PAST,
        _ if ttl <= MAX_RELATIVE_TTL.into() => now.saturating_add(ttl as u32),
        date => (date as u64).saturating_sub(epoch).clamp(PAST.into(), u32::MAX.into()) as u32,
    }
}

/// Whether a read at `now` treats something that expires at `deadline` as gone.
#[inline]
pub fn is_expired(deadline: u32, now: u32) -> bool {
    deadline != NEVER && deadline <= now
}

/// All that the rules need to know about an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    /// The CAS token: larger for every write, or 0 on a server without CAS.
    pub cas: u64,
    /// When it expires; see [`deadline`].
    pub expires: u32,
    /// Marked out of date by `md I`. Readers see `X`.
    pub stale: bool,
    /// Someone has won the right to refill it. Later readers see `Z`.
    pub leased: bool,
}

impl Entry {
    /// A newly written entry, or the empty placeholder that `mg N` leaves on a miss.
    pub fn new(cas: u64, expires: u32) -> Self {
        Self { cas, expires, stale: false, leased: false }
    }

    /// Whether a read at `now` treats it as gone.
    pub fn is_expired(&self, now: u32) -> bool {
        is_expired(self.expires, now)
    }

    /// After `touch`, `gat` or `mg T`: a new deadline and the same token.
    #[must_use]
    pub fn touched(self, expires: u32) -> Self {
        Self { expires, ..self }
    }

    /// After `md I`, with or without `T`. The new token voids any lease, and the next reader wins.
    #[must_use]
    pub fn invalidated(self, new_cas: u64, expires: Option<u32>) -> Self {
        Self { cas: new_cas, expires: expires.unwrap_or(self.expires), stale: true, leased: false }
    }

    /// After `incr` or `decr`. A number too long for its place makes a new item, without marks.
    #[must_use]
    pub fn counted(self, new_cas: u64, in_place: bool) -> Self {
        if in_place { Self { cas: new_cas, ..self } } else { Self::new(new_cas, self.expires) }
    }

    /// Whether `mg R` asks its reader to refill: the entry expires before `threshold`.
    pub fn wants_refill(&self, threshold: u32) -> bool {
        !self.leased && self.expires != NEVER && self.expires < threshold
    }

    /// What every `mg` hit does. `claims` says that this read created the entry (`N`) or found that
    /// it [wants a refill](Self::wants_refill).
    pub fn lease(&mut self, claims: bool) -> Lease {
        let Self { stale, leased: taken, .. } = *self;
        let won = !taken && (claims || stale);
        self.leased |= won;
        Lease { won, taken, stale }
    }
}

/// What an `mg` hit tells its reader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lease {
    /// `W`: this reader should refill the entry.
    pub won: bool,
    /// `Z`: an earlier reader won.
    pub taken: bool,
    /// `X`: the value is out of date.
    pub stale: bool,
}

/// `mg N` in one step: the entry to keep, and what the reader is told. On a miss the entry is an
/// empty placeholder with `new_cas` that lasts until `expires`.
pub fn lease_get(old: Option<Entry>, new_cas: u64, expires: u32) -> (Entry, Lease) {
    let mut entry = old.unwrap_or(Entry::new(new_cas, expires));
    let lease = entry.lease(old.is_none());
    (entry, lease)
}

impl Mode {
    /// Whether a text or binary write that is too large, or finds no memory, deletes the old value.
    /// `ms` does so in every mode.
    pub fn failure_deletes(self) -> bool {
        self == Self::Set
    }
}

/// A write, apart from its key and value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Write {
    /// The kind of write.
    pub mode: Mode,
    /// The new deadline; `append` and `prepend` ignore it.
    pub expires: u32,
    /// The token to compare, or 0 for none.
    pub cas: u64,
    /// `ms I`: an older token still stores, but the entry stays stale.
    pub accept_old: bool,
}

impl Write {
    /// A write that compares no token.
    pub fn new(mode: Mode, expires: u32) -> Self {
        Self { mode, expires, cas: 0, accept_old: false }
    }
}

/// Why a command changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    /// `NOT_STORED` or `NS`: the key's presence does not suit the mode.
    NotStored,
    /// `EXISTS` or `EX`: the token does not match.
    Exists,
    /// `NOT_FOUND` or `NF`.
    NotFound,
}

/// The entry that `write` leaves in place of `old`, with the token `new_cas`.
#[inline]
pub fn write(old: Option<Entry>, write: Write, new_cas: u64) -> Result<Entry, Refusal> {
    let fresh = Entry::new(new_cas, write.expires);
    match (write.mode, old) {
        (Mode::Set, _) | (Mode::Add, None) | (Mode::Replace, Some(_)) => Ok(fresh),
        (Mode::Add, Some(_)) | (Mode::Replace | Mode::Append | Mode::Prepend, None) => {
            Err(Refusal::NotStored)
        }
        (Mode::Append | Mode::Prepend, Some(old)) if write.cas == 0 || write.cas == old.cas => {
            Ok(Entry::new(new_cas, old.expires))
        }
        (Mode::Append | Mode::Prepend, Some(_)) => Err(Refusal::Exists),
        (Mode::Cas, None) => Err(Refusal::NotFound),
        (Mode::Cas, Some(_)) if write.cas == 0 => Err(Refusal::Exists),
        (Mode::Cas, Some(old)) if write.cas == old.cas => Ok(fresh),
        (Mode::Cas, Some(old)) if write.accept_old && write.cas < old.cas => {
            Ok(Entry { cas: new_cas, stale: true, ..old })
        }
        (Mode::Cas, Some(_)) => Err(Refusal::Exists),
    }
}

/// The entry that `delete` or `md` may remove or [invalidate](Entry::invalidated).
pub fn delete(old: Option<Entry>, cas: Option<u64>) -> Result<Entry, Refusal> {
    let old = old.ok_or(Refusal::NotFound)?;
    if cas.is_some_and(|cas| cas != old.cas) { Err(Refusal::Exists) } else { Ok(old) }
}

/// A counter after `incr` or `decr`.
pub fn count(value: u64, direction: Direction, delta: u64) -> u64 {
    match direction {
        Direction::Up => value.wrapping_add(delta),
        Direction::Down => value.saturating_sub(delta),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ttl_over_30_days_is_a_date() {
        let epoch = 1_700_000_000;
        assert_eq!(deadline(2_592_000, 10, epoch), 2_592_010);
        assert_eq!(deadline(1_700_000_500, 10, epoch), 500);
        assert!(is_expired(deadline(2_592_001, BOOT_TIME, epoch), BOOT_TIME));
        assert!(is_expired(deadline(-1, BOOT_TIME, epoch), BOOT_TIME));
        assert!(!is_expired(deadline(0, 10, epoch), u32::MAX));
    }

    #[test]
    fn an_invalidation_voids_the_lease() {
        let (entry, first) = lease_get(None, 1, 30);
        let (entry, second) = lease_get(Some(entry), 2, 30);
        assert!(first.won && !second.won && second.taken);

        let mut entry = entry.invalidated(2, None);
        let late = Write { cas: 1, ..Write::new(Mode::Cas, NEVER) };
        assert_eq!(write(Some(entry), late, 3), Err(Refusal::Exists));
        assert_eq!(entry.lease(false), Lease { won: true, taken: false, stale: true });
        assert_eq!(
            write(Some(entry), Write { accept_old: true, ..late }, 3),
            Ok(Entry { cas: 3, expires: 30, stale: true, leased: true })
        );
    }
}
