//! The protocols, the store and the server, against recordings and real programs.

mod accounting;
mod capacity;
mod clients;
mod differential;
mod invariants;
mod limits;
mod parse;
mod reported;
mod round_trips;
mod serve;
mod support;
mod traffic;
mod transcripts;
