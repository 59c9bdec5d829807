//! PHP's `serialize` format, read as data. No class is ever looked up.

use serde_json::{Map, Value, json};

use super::MAX_VALUE_NESTING;
use crate::keys::key_text;

/// The value as JSON. An object is a table with its `__class`, and a reference is `{"__ref": n}`.
pub(super) fn unserialize(bytes: &[u8]) -> Option<Value> {
    Cursor { rest: bytes, depth_reached: 0 }.value(0)
}

/// Whether reading `bytes` stops at the limit on nesting.
pub(super) fn is_too_deep(bytes: &[u8]) -> bool {
    let mut cursor = Cursor { rest: bytes, depth_reached: 0 };
    cursor.value(0).is_none() && cursor.depth_reached > MAX_VALUE_NESTING
}

struct Cursor<'a> {
    rest: &'a [u8],
    depth_reached: usize,
}

impl<'a> Cursor<'a> {
    fn expect(&mut self, text: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(text.as_bytes())?;
        Some(())
    }

    fn until<T: std::str::FromStr>(&mut self, end: u8) -> Option<T> {
        let text = self.rest.split_off(..=memchr::memchr(end, self.rest)?)?;
        str::from_utf8(&text[..text.len() - 1]).ok()?.parse().ok()
    }

    /// Reads `3:"abc"`, or the same between other marks.
    fn counted(&mut self, open: &str, close: &str) -> Option<&'a [u8]> {
        let length: usize = self.until(b':')?;
        self.expect(open)?;
        let bytes = self.rest.split_off(..length)?;
        self.expect(close).map(|()| bytes)
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        self.depth_reached = depth;
        let tag = *self.rest.split_off_first().filter(|_| depth <= MAX_VALUE_NESTING)?;
        self.expect(if tag == b'N' { ";" } else { ":" })?;
        Some(match tag {
            b'N' => Value::Null,
            b'b' => (self.until::<u8>(b';')? != 0).into(),
            b'i' => self.until::<i64>(b';')?.into(),
            b'd' => match self.until::<f64>(b';')? {
                number if number.is_finite() => number.into(),
                number => number.to_string().into(),
            },
            b's' | b'E' => key_text(self.counted("\"", "\";")?).into(),
            b'r' | b'R' => json!({ "__ref": self.until::<u32>(b';')? }),
            b'a' => {
                let fields = self.fields(Map::new(), depth)?;
                let is_list =
                    fields.keys().enumerate().all(|(index, key)| *key == index.to_string());
                if is_list {
                    fields.into_iter().map(|(_, value)| value).collect()
                } else {
                    fields.into()
                }
            }
            b'O' | b'C' => {
                let class = key_text(self.counted("\"", "\":")?);
                let mut fields = Map::from_iter([("__class".into(), class.into())]);
                if tag == b'O' {
                    return self.fields(fields, depth).map(Value::Object);
                }
                fields.insert("__data".into(), key_text(self.counted("{", "}")?).into());
                fields.into()
            }
            _ => return None,
        })
    }

    fn fields(
        &mut self,
        mut fields: Map<String, Value>,
        depth: usize,
    ) -> Option<Map<String, Value>> {
        let count: usize = self.until(b':')?;
        self.expect("{")?;
        for _ in 0..count {
            let key = match self.value(depth + 1)? {
                // A private or protected property is written as \0Class\0name.
                Value::String(name) if name.starts_with('\0') => name.rsplit('\0').next()?.into(),
                Value::String(name) => name,
                Value::Number(index) => index.to_string(),
                _ => return None,
            };
            fields.insert(key, self.value(depth + 1)?);
        }
        self.expect("}").map(|()| fields)
    }
}
