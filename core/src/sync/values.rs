//! Row contents and cached values, as numbers.
//!
//! The check and the simulation care only which version a value came from. A replay also needs its
//! text, since different rows can encode alike; [`Texts`] supplies that.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::design::{Encode, NullRule, RowField};
use super::model::Change;
use super::script::SyncRow;
use crate::request::parse;
use crate::{Error, Result};

/// What a cache entry holds. Equal numbers under one key are equal bytes.
pub(crate) type Value = u32;

/// A lease's placeholder, or a tombstone.
pub(crate) const EMPTY: Value = u32::MAX;

/// The largest `num` that the foreign key accepts.
const MAX_NUM: i64 = 99;

/// One version of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Row {
    /// Its contents apart from the flag.
    pub data: u32,
    pub exists: bool,
    pub active: bool,
}

impl Row {
    pub(crate) const ABSENT: Self = Self { data: 0, exists: false, active: false };
    /// A row that nobody has changed, where values are bare versions.
    pub(crate) const FIRST: Self = Self { data: 0, exists: true, active: true };
}

/// The columns that a statement sets. An inner `None` is NULL.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Patch {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    active: Option<bool>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    name: Option<Option<String>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    num: Option<Option<i64>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    note: Option<Option<String>>,
    /// For `update_many`: each row, with the index of its own patch.
    #[serde(skip)]
    pub many: Vec<(u32, u32)>,
}

fn present<'de, T: Deserialize<'de>, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

impl Patch {
    pub(crate) fn read(columns: &Map<String, Json>) -> Result<Self> {
        if columns.get("active").is_some_and(Json::is_null) {
            return Err(Error::value("the flag is true or false").in_field("active"));
        }
        parse(columns.clone().into())
    }

    pub(crate) fn columns(&self) -> Map<String, Json> {
        serde_json::json!(self).as_object().cloned().unwrap_or_default()
    }

    pub(crate) fn whole(row: &SyncRow) -> Self {
        let SyncRow { active, name, num, note } = row.clone();
        Self {
            active: Some(active),
            name: Some(name),
            num: Some(num),
            note: Some(note),
            ..Self::default()
        }
    }

    pub(crate) fn of_num(num: i64) -> Self {
        Self { num: Some(Some(num)), ..Self::default() }
    }

    pub(crate) fn of_many(many: Vec<(u32, u32)>) -> Self {
        Self { many, ..Self::default() }
    }

    /// What it means in a design's program, where every edit makes a new version.
    pub(crate) fn in_outline(&self) -> Result<Change> {
        if self.id.is_some() {
            return Err(Error::request("a program works on one row, so it cannot change the id"));
        }
        let edit = self.name.is_some() || self.num.is_some() || self.note.is_some();
        Ok(Change::Fixed { edit, active: self.active })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Record {
    name: Option<String>,
    num: Option<i64>,
    note: Option<String>,
}

/// Numbers each distinct thing once.
#[derive(Clone, Debug)]
struct Numbered<T> {
    items: Vec<T>,
    numbers: BTreeMap<T, u32>,
}

impl<T: Clone + Ord> Numbered<T> {
    fn new() -> Self {
        Self { items: Vec::new(), numbers: BTreeMap::new() }
    }

    fn number(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

/// The ids, columns and bytes behind the numbers.
#[derive(Clone, Debug)]
pub(crate) struct Texts {
    /// The id of each row, rising.
    pub ids: Vec<i64>,
    encode: Encode,
    records: Numbered<Record>,
    values: Numbered<(u32, String)>,
    /// The `num` behind each value, for `set_if_newer`.
    ranks: BTreeMap<Value, i64>,
    patches: Vec<Patch>,
    /// Every `num` that was written out, which an edit must not reuse.
    taken: BTreeSet<i64>,
    /// A search asks the same questions millions of times.
    encoded: hashbrown::HashMap<(u32, u32), Option<Value>, foldhash::fast::FixedState>,
}

impl Texts {
    pub(crate) fn new(ids: Vec<i64>, encode: &Encode) -> Self {
        let mut records = Numbered::new();
        records.number(Record { name: Some("ann".into()), num: Some(1), note: Some("x".into()) });
        Self {
            ids,
            encode: encode.clone(),
            records,
            values: Numbered::new(),
            ranks: BTreeMap::new(),
            patches: Vec::new(),
            taken: BTreeSet::from([1]),
            encoded: Default::default(),
        }
    }

    pub(crate) fn row_of(&self, id: i64) -> u32 {
        self.ids.partition_point(|&other| other < id) as u32
    }

    pub(crate) fn add_patch(&mut self, patch: Patch) -> u32 {
        self.taken.extend(patch.num.flatten());
        self.patches.push(patch);
        self.patches.len() as u32 - 1
    }

    pub(crate) fn patch(&self, index: u32) -> &Patch {
        &self.patches[index as usize]
    }

    pub(crate) fn value(&mut self, row: u32, text: &str) -> Value {
        if text.is_empty() { EMPTY } else { self.values.number((row, text.into())) }
    }

    pub(crate) fn text(&self, value: Value) -> &str {
        self.values.items.get(value as usize).map_or("", |(_, text)| text)
    }

    pub(crate) fn columns(&self, row: Row) -> Option<SyncRow> {
        let Record { name, num, note } = self.records.items[row.data as usize].clone();
        row.exists.then_some(SyncRow { active: row.active, name, num, note })
    }

    pub(crate) fn patched(&mut self, old: Row, patch: &Patch) -> Row {
        let record = &self.records.items[old.data as usize];
        let record = Record {
            name: patch.name.as_ref().unwrap_or(&record.name).clone(),
            num: patch.num.unwrap_or(record.num),
            note: patch.note.as_ref().unwrap_or(&record.note).clone(),
        };
        Row {
            data: self.records.number(record),
            exists: true,
            active: patch.active.unwrap_or(old.active),
        }
    }

    fn encode(&mut self, row: u32, data: u32) -> Option<Value> {
        if let Some(&known) = self.encoded.get(&(row, data)) {
            return known;
        }
        let Record { name, num, note } = self.records.items[data as usize].clone();
        let empty = (self.encode.null == NullRule::EmptyField).then(String::new);
        let field = |field: &RowField| match field {
            RowField::Name => name.clone().or(empty.clone()),
            RowField::Num => num.map(|num| num.to_string()).or(empty.clone()),
            RowField::Note => note.clone().or(empty.clone()),
        };
        let fields: Option<Vec<String>> = self.encode.fields.iter().map(field).collect();
        let value = fields.map(|fields| self.value(row, &fields.join(&self.encode.separator)));
        self.ranks.extend(value.zip(num));
        self.encoded.insert((row, data), value);
        value
    }
}

/// The versions made so far, and which of them were ever committed.
#[derive(Clone, Debug)]
pub(crate) struct Values {
    pub texts: Option<Box<Texts>>,
    /// By value. Without texts, a value is the `data` of the version it came from.
    pub committed: Vec<bool>,
    /// With texts, the number of edits so far.
    pub edits: u32,
}

impl Values {
    pub(crate) fn new(texts: Option<Texts>) -> Self {
        let committed = if texts.is_some() { Vec::new() } else { vec![true] };
        Self { texts: texts.map(Box::new), committed, edits: 0 }
    }

    /// The row that `change` makes of `old`, which is row number `row`, and its number afterwards.
    pub(crate) fn changed(&mut self, row: u32, old: Row, change: Change) -> (u32, Row) {
        let (edit, active) = match (change, &mut self.texts) {
            (Change::Patch(index), Some(texts)) => {
                let patch = texts.patch(index).clone();
                return (patch.id.map_or(row, |id| texts.row_of(id)), texts.patched(old, &patch));
            }
            (Change::Flip, _) => (false, !old.active),
            (Change::Fixed { edit, active }, _) => {
                (edit || !old.exists, active.unwrap_or(old.active || !old.exists))
            }
            (Change::Open | Change::Patch(_), _) => (true, old.active),
        };
        let data = match &mut self.texts {
            _ if !edit => old.data,
            Some(texts) => {
                let unused = (2..=MAX_NUM).filter(|num| !texts.taken.contains(num));
                let num = unused.cycle().nth(self.edits as usize).unwrap_or(0);
                self.edits += 1;
                texts.patched(old, &Patch::of_num(num)).data
            }
            None => {
                self.committed.push(false);
                self.committed.len() as u32 - 1
            }
        };
        (row, Row { data, exists: true, active })
    }

    /// What [`Self::changed`] would make, with texts.
    pub(crate) fn preview(&mut self, row: u32, old: Row, change: Change) -> Row {
        let edits = self.edits;
        let (_, version) = self.changed(row, old, change);
        self.edits = edits;
        version
    }

    /// What `version` is cached as under the key of `row`; nothing if it is absent or encodes to NULL.
    #[inline]
    pub(crate) fn encode(&mut self, row: u32, version: Row) -> Option<Value> {
        match &mut self.texts {
            _ if !version.exists => None,
            Some(texts) => texts.encode(row, version.data),
            None => Some(version.data),
        }
    }

    pub(crate) fn note_commit(&mut self, row: u32, version: Row) {
        if let Some(value) = self.encode(row, version).filter(|&value| value != EMPTY) {
            let index = value as usize;
            self.committed.resize(self.committed.len().max(index + 1), false);
            self.committed[index] = true;
        }
    }

    pub(crate) fn was_committed(&self, value: Value) -> bool {
        self.committed.get(value as usize) == Some(&true)
    }

    /// Where a value stands among the versions of its row.
    pub(crate) fn rank(&self, value: Value) -> i64 {
        match &self.texts {
            _ if value == EMPTY => i64::MAX,
            Some(texts) => texts.ranks.get(&value).copied().unwrap_or(i64::MIN),
            None => value.into(),
        }
    }

    pub(crate) fn breaks_check(&self, version: Row) -> bool {
        self.num(version) < 0
    }

    pub(crate) fn breaks_foreign_key(&self, version: Row) -> bool {
        self.num(version) > MAX_NUM
    }

    fn num(&self, version: Row) -> i64 {
        let texts = self.texts.as_ref().filter(|_| version.exists);
        texts.and_then(|texts| texts.records.items[version.data as usize].num).unwrap_or(0)
    }
}
