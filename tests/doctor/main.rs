//! Tests of import, doctor, identify, decode and schema.

mod decode;
mod import;
mod real_php;
