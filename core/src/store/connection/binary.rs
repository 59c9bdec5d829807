//! Answers to binary requests.

use super::{Exchange, send_value};
use crate::protocol::{BinaryCommand, BinaryFault, Data, Packet, Status};
use crate::store::engine::Shortage;
use crate::store::live::{CountError, Update, WriteError};
use crate::store::rules::{Direction, Mode, Refusal, Write};

/// The TTL with which a client says that a missing counter must not be created.
const DO_NOT_CREATE: u32 = u32::MAX;

/// A failure's status and text.
type Failure = (Status, &'static str);

fn failure(status: Status) -> Failure {
    (status, status.message())
}

fn refused(refusal: Refusal) -> Failure {
    failure(match refusal {
        Refusal::NotStored => Status::NOT_STORED,
        Refusal::Exists => Status::EXISTS,
        Refusal::NotFound => Status::NOT_FOUND,
    })
}

fn reply_to<'a>(request: &Packet<'_>) -> Packet<'a> {
    Packet { opaque: request.opaque, ..Packet::new(request.opcode) }
}

impl Exchange<'_> {
    pub(super) fn binary(&mut self, request: &Packet<'_>) {
        let answered = match request.command() {
            Some(BinaryCommand::Get { with_key, .. }) => self.binary_read(request, with_key, true),
            Some(BinaryCommand::Touch) => self.binary_read(request, false, false),
            Some(BinaryCommand::Store(mode)) => self.binary_write(request, mode),
            Some(BinaryCommand::Count(direction)) => self.binary_count(request, direction),
            Some(BinaryCommand::Stat) => self.binary_stats(request),
            Some(BinaryCommand::Delete) => {
                let deleted =
                    self.store.delete_key(request.key, Some(request.cas).filter(|&c| c != 0));
                deleted.map_err(refused).and_then(|()| self.succeed(request, 0, b""))
            }
            Some(BinaryCommand::Flush) => {
                self.store.flush_all(request.ttl().unwrap_or(0).into());
                self.succeed(request, 0, b"")
            }
            Some(BinaryCommand::Version) => {
                self.succeed(request, 0, self.store.settings().version.to_string().as_bytes())
            }
            Some(command @ (BinaryCommand::Noop | BinaryCommand::Quit)) => {
                *self.closed = command == BinaryCommand::Quit;
                self.succeed(request, 0, b"")
            }
            _ => Err(failure(Status::UNKNOWN_COMMAND)),
        };
        if let Err(failure) = answered {
            self.fail(request, failure);
        }
    }

    pub(super) fn binary_fault(&mut self, request: &Packet<'_>, fault: BinaryFault) {
        self.fail(request, failure(fault.status()));
        *self.closed = fault != BinaryFault::UnknownCommand;
    }

    fn fail(&mut self, request: &Packet<'_>, (status, text): Failure) {
        let value = Data::Bytes(text.as_bytes());
        Packet { status, value, ..reply_to(request) }.encode(Packet::REPLY, self.out);
    }

    fn succeed(&mut self, request: &Packet<'_>, cas: u64, value: &[u8]) -> Result<(), Failure> {
        if !request.is_quiet() {
            let value = Data::Bytes(value);
            Packet { cas, value, ..reply_to(request) }.encode(Packet::REPLY, self.out);
        }
        Ok(())
    }

    fn binary_read(
        &mut self,
        request: &Packet<'_>,
        with_key: bool,
        with_value: bool,
    ) -> Result<(), Failure> {
        let reply = Packet { key: if with_key { request.key } else { b"" }, ..reply_to(request) };
        match self.store.read(request.key, request.ttl().map(|ttl| self.store.deadline(ttl))) {
            Some(item) => {
                // The header declares the value, which is sent after it.
                let value = Data::Oversized(if with_value { item.value().len() as u32 } else { 0 });
                let (cas, extras) = (item.payload.cas, &item.payload.flags.to_be_bytes());
                Packet { cas, extras, value, ..reply }.encode(Packet::REPLY, self.out);
                if with_value {
                    send_value(item, b"", self.out, self.backlog);
                }
            }
            None if request.is_quiet() => {}
            None if with_key => {
                Packet { status: Status::NOT_FOUND, ..reply }.encode(Packet::REPLY, self.out);
            }
            None => return Err(failure(Status::NOT_FOUND)),
        }
        Ok(())
    }

    fn binary_write(&mut self, request: &Packet<'_>, asked: Mode) -> Result<(), Failure> {
        let Packet { key, value: data, cas, .. } = *request;
        let compares = cas != 0 && self.store.settings().cas;
        let mode = if compares && !request.extras.is_empty() { Mode::Cas } else { asked };
        let write =
            Write { cas, ..Write::new(mode, self.store.deadline(request.ttl().unwrap_or(0))) };
        let flags = request.client_flags().unwrap_or(0);
        match (self.store.update(Update { key, data, flags, write, base64: false }), mode) {
            (Ok(cas), _) => self.succeed(request, cas, b""),
            (Err(WriteError::Refused(_)), Mode::Add) => Err(failure(Status::EXISTS)),
            (Err(WriteError::Refused(_)), Mode::Replace) => Err(failure(Status::NOT_FOUND)),
            (Err(WriteError::Refused(refusal)), _) => Err(refused(refusal)),
            (Err(error), _) => {
                if asked.failure_deletes() {
                    self.store.drop_key(key);
                }
                Err(match error {
                    WriteError::Short(Shortage::TooLarge) => failure(Status::TOO_LARGE),
                    _ => (Status::OUT_OF_MEMORY, "Out of memory allocating item"),
                })
            }
        }
    }

    fn binary_count(&mut self, request: &Packet<'_>, direction: Direction) -> Result<(), Failure> {
        let (delta, initial) = request.delta_and_initial().unwrap_or_default();
        let (store, ttl) = (&mut *self.store, request.ttl().unwrap_or(0));
        let (slot, value) = match store.count(request.key, direction, delta, request.cas) {
            Ok(counted) => (counted.slot, counted.value),
            Err(CountError::Refused(Refusal::NotFound)) if ttl != DO_NOT_CREATE => {
                let digits = initial.to_string();
                let slot = store.create(request.key, digits.as_bytes(), store.deadline(ttl));
                (slot.ok_or((Status::OUT_OF_MEMORY, "Out of memory allocating new item"))?, initial)
            }
            Err(CountError::Refused(refusal)) => {
                let missed = refusal == Refusal::NotFound;
                store.counters.count_misses[direction as usize] += u64::from(missed);
                return Err(refused(refusal));
            }
            Err(CountError::NotNumeric) => return Err(failure(Status::NOT_NUMERIC)),
            Err(CountError::OutOfMemory) => {
                return Err((Status::OUT_OF_MEMORY, "Out of memory incrementing value"));
            }
        };
        self.succeed(request, self.store.engine.item(slot).payload.cas, &value.to_be_bytes())
    }

    fn binary_stats(&mut self, request: &Packet<'_>) -> Result<(), Failure> {
        let unknown = failure(Status::NOT_FOUND);
        let lines: Vec<(String, Vec<u8>)> = match request.key.strip_prefix(b"detail ") {
            Some(b"dump") => vec![("detailed".into(), self.prefix_dump())],
            Some(word) => self.switch_detail(word).then(Vec::new).ok_or(unknown)?,
            None => {
                let stats = self.store.listing(request.key).ok_or(unknown)?;
                stats.lines.into_iter().map(|(name, value)| (name, value.into())).collect()
            }
        };
        for (name, value) in &lines {
            let (key, value) = (name.as_bytes(), Data::Bytes(value));
            Packet { key, value, ..reply_to(request) }.encode(Packet::REPLY, self.out);
        }
        // The real server forgets to end these two listings.
        if request.key.starts_with(b"sizes_") { Ok(()) } else { self.succeed(request, 0, b"") }
    }
}
