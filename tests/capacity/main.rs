//! Traces, workloads, replays, curves and sizes, against recorded results and real servers.

mod reference;
