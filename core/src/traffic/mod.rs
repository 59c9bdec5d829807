//! Requests from traces and from synthetic workloads.
