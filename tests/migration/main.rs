//! Migrations and plans.

mod naive;
mod plans;
mod reported;

use serde_json::Value;

fn column(report: &Value, name: &str) -> Vec<u64> {
    report["timeline"].as_array().unwrap().iter().map(|row| row[name].as_u64().unwrap()).collect()
}
