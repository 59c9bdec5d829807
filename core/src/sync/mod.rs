//! A database, its caches and the programs that keep them in step.
//!
//! A [`design`] file compiles to a [`model::Model`]. [`world::World::step`] is the only place that
//! says what an operation does; [`replay`], [`check`] and [`simulate`] only choose the next one.

pub(crate) mod check;
pub(crate) mod compile;
pub(crate) mod design;
pub(crate) mod literal;
pub(crate) mod model;
pub(crate) mod presets;
pub(crate) mod replay;
pub(crate) mod script;
pub(crate) mod simulate;
pub(crate) mod values;
pub(crate) mod world;
