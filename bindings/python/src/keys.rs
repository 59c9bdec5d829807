//! Keys from Python, in batches.

use memtwin_core::Error;
use memtwin_core::keys::{KeyBuffer, Keys, Span};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyList, PyString};

use crate::{arrow, raise};

/// Small enough that a batch stays in the processor's cache.
pub(crate) const BATCH: usize = 1024;

pub(crate) type Visitor<'a> = dyn FnMut(Keys<'_>) -> PyResult<()> + 'a;

/// Hands over the keys of a list, an Arrow array, or numpy's (bytes, width, is Unicode).
pub(crate) fn visit(keys: &Bound<'_, PyAny>, visitor: &mut Visitor<'_>) -> PyResult<()> {
    if let Ok(list) = keys.cast::<PyList>() {
        from_list(list, visitor)
    } else if let Ok((data, width, is_unicode)) =
        keys.extract::<(Bound<'_, PyBytes>, usize, bool)>()
    {
        from_fixed_width(data.as_bytes(), width.max(1), is_unicode, visitor)
    } else {
        arrow::visit(keys, visitor)
    }
}

/// Calls `action` with the bytes of one key. An integer stands for its decimal text.
#[inline]
pub(crate) fn with_bytes<T>(
    key: &Bound<'_, PyAny>,
    action: impl FnOnce(&[u8]) -> T,
) -> Result<T, Error> {
    let not_text = |_| Error::value("this key holds a lone surrogate, so it has no UTF-8 form");
    if let Ok(text) = key.cast_exact::<PyString>().or_else(|_| key.cast()) {
        Ok(action(text.to_str().map_err(not_text)?.as_bytes()))
    } else if let Ok(bytes) = key.cast::<PyBytes>() {
        Ok(action(bytes.as_bytes()))
    } else if let Ok(bytes) = key.cast::<PyByteArray>() {
        Ok(action(&bytes.to_vec()))
    } else if let (Ok(number), false) = (key.extract::<i128>(), key.is_instance_of::<PyBool>()) {
        Ok(action(number.to_string().as_bytes()))
    } else {
        let kind = key.get_type().name().map(|name| name.to_string()).unwrap_or_default();
        Err(Error::value(format!("a key is str, bytes or int, not {kind}")))
    }
}

pub(crate) fn at_key(error: Error, index: usize) -> PyErr {
    raise(error.in_field(format_args!("keys[{index}]")))
}

fn from_list(list: &Bound<'_, PyList>, visitor: &mut Visitor<'_>) -> PyResult<()> {
    let mut batch = KeyBuffer::default();
    for (index, key) in list.iter().enumerate() {
        with_bytes(&key, |key| batch.try_push(key))
            .flatten()
            .map_err(|error| at_key(error, index))?;
        if batch.len() == BATCH {
            visitor(batch.keys())?;
            batch.clear();
        }
    }
    visitor(batch.keys())
}

fn from_fixed_width(
    data: &[u8],
    width: usize,
    is_unicode: bool,
    visitor: &mut Visitor<'_>,
) -> PyResult<()> {
    let (mut spans, mut transcoded) = (Vec::new(), KeyBuffer::default());
    for data in data.chunks(width * BATCH) {
        let length =
            |padded: &[u8]| padded.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        if is_unicode {
            transcoded.clear();
            for padded in data.chunks(width) {
                let characters = padded[..length(padded).next_multiple_of(4)].as_chunks().0.iter();
                transcoded.push_with(|key| {
                    for character in characters
                        .map(|code| char::from_u32(u32::from_ne_bytes(*code)).unwrap_or('\u{fffd}'))
                    {
                        key.extend(character.encode_utf8(&mut [0; 4]).bytes());
                    }
                });
            }
            visitor(transcoded.keys())?;
        } else {
            spans.clear();
            let starts = (0..).step_by(width);
            spans.extend(
                data.chunks(width)
                    .zip(starts)
                    .map(|(padded, start)| Span { start, len: length(padded) as u32 }),
            );
            visitor(Keys { data, spans: &spans })?;
        }
    }
    Ok(())
}
