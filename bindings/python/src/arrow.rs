//! Keys from pyarrow, polars and pandas, through Arrow's C interface.

use std::ffi::{c_int, c_void};

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::types::ByteArrayType;
use arrow_array::{Array, GenericByteArray, make_array};
use arrow_schema::DataType;
use memtwin_core::Error;
use memtwin_core::keys::{KeyBuffer, Keys, Span};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::keys::{BATCH, Visitor, at_key};
use crate::raise;

/// The start of `ArrowArrayStream`. arrow-array reads only streams of tables, and this is a column.
#[repr(C)]
struct ColumnStream {
    get_schema: unsafe extern "C" fn(*mut c_void, *mut FFI_ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut c_void, *mut FFI_ArrowArray) -> c_int,
}

pub(crate) fn visit(column: &Bound<'_, PyAny>, visitor: &mut Visitor<'_>) -> PyResult<()> {
    let failed = || raise(Error::value("the Arrow column could not be read").in_field("keys"));
    // The capsule owns the stream, and releases it when dropped.
    let capsule = column.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?.as_ptr();
    // SAFETY: a capsule of this name holds a live ArrowArrayStream.
    let ColumnStream { get_schema, get_next } = unsafe { pointer.cast::<ColumnStream>().read() };
    let mut schema = FFI_ArrowSchema::empty();
    // SAFETY: the stream is live, and the schema is ours to fill.
    if unsafe { get_schema(pointer, &raw mut schema) } != 0 {
        return Err(failed());
    }
    use DataType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};
    if !matches!(
        DataType::try_from(&schema),
        Ok(Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
    ) {
        let list = column.py().import("memtwin._inputs")?.call_method1("as_list", (column,))?;
        return crate::keys::visit(list.cast::<PyList>()?, visitor);
    }
    let mut seen = 0;
    loop {
        let mut chunk = FFI_ArrowArray::empty();
        // SAFETY: as above, for the next array.
        if unsafe { get_next(pointer, &raw mut chunk) } != 0 {
            return Err(failed());
        }
        if chunk.is_released() {
            return Ok(());
        }
        // SAFETY: the stream's arrays follow its schema.
        let array = make_array(unsafe { from_ffi(chunk, &schema) }.map_err(|_| failed())?);
        if let Some(null) = array.nulls().and_then(|nulls| nulls.iter().position(|valid| !valid)) {
            return Err(at_key(Error::value("this key is null"), seen + null));
        }
        seen += array.len();
        match array.data_type() {
            Utf8 => borrowed(array.as_string::<i32>(), visitor),
            LargeUtf8 => borrowed(array.as_string::<i64>(), visitor),
            Binary => borrowed(array.as_binary::<i32>(), visitor),
            LargeBinary => borrowed(array.as_binary::<i64>(), visitor),
            Utf8View => copied(array.as_string_view().bytes_iter(), visitor),
            _ => copied(array.as_binary_view().bytes_iter(), visitor),
        }?;
    }
}

fn borrowed<T: ByteArrayType<Offset: Into<i64>>>(
    array: &GenericByteArray<T>,
    visitor: &mut Visitor<'_>,
) -> PyResult<()> {
    let mut spans = Vec::with_capacity(BATCH);
    for first in (0..array.len()).step_by(BATCH) {
        let offsets = &array.value_offsets()[first..=array.len().min(first + BATCH)];
        let base: i64 = offsets[0].into();
        spans.clear();
        spans.extend(offsets.windows(2).map(|pair| Span {
            start: (pair[0].into() - base) as u32,
            len: (pair[1].into() - pair[0].into()) as u32,
        }));
        visitor(Keys { data: &array.value_data()[base as usize..], spans: &spans })?;
    }
    Ok(())
}

fn copied<'a>(mut keys: impl Iterator<Item = &'a [u8]>, visitor: &mut Visitor<'_>) -> PyResult<()> {
    let mut batch = KeyBuffer::default();
    loop {
        batch.clear();
        keys.by_ref().take(BATCH).try_for_each(|key| batch.try_push(key)).map_err(raise)?;
        if batch.is_empty() {
            return Ok(());
        }
        visitor(batch.keys())?;
    }
}
