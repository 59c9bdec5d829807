//! Requests generated from each operation's schema. Any may be refused; none may panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use memtwin::shape::Shape;
use memtwin_core::operations::{self, Operation};
use memtwin_core::{Host, Result};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

struct Maker {
    random: Xoshiro256PlusPlus,
    definitions: Value,
}

impl Maker {
    fn below(&mut self, limit: usize) -> usize {
        (self.random.next_u64() % limit as u64) as usize
    }

    fn one_of(&mut self, values: Value) -> Value {
        values[self.below(values.as_array().unwrap().len())].clone()
    }

    fn value(&mut self, shape: &Shape, depth: usize) -> Value {
        match shape {
            _ if depth > 8 => Value::Null,
            Shape::Null => Value::Null,
            Shape::Any => self.one_of(json!([null, 1, "a", [], {}])),
            Shape::Bool => self.one_of(json!([true, false])),
            Shape::Integer => {
                self.one_of(json!([0, 1, 2, 3, 250, 65_535, u32::MAX, i64::MAX, u64::MAX, -1]))
            }
            Shape::Number => {
                self.one_of(json!([0, 1, 2, 0.5, 1e-9, 1e-300, 1.000_001, 1e6, 1e18, 1e300, -1]))
            }
            Shape::Text => self.one_of(json!([
                "",
                "a",
                "b",
                "a b:1:2",
                "1s",
                "1ms",
                "500years",
                "2MiB",
                "16TiB",
                "é\u{0}\n{}",
                "k:{id}"
            ])),
            Shape::Literal(text) => json!(text),
            Shape::List(item) => (0..self.below(3)).map(|_| self.value(item, depth + 1)).collect(),
            Shape::Map(item) => (0..self.below(3))
                .map(|name| (["a", "k"][name], self.value(item, depth + 1)))
                .collect(),
            Shape::Record(fields) => {
                let chosen: Vec<_> = fields
                    .iter()
                    .filter(|field| field.required || self.below(fields.len()) < 2)
                    .collect();
                chosen
                    .into_iter()
                    .map(|field| (field.name.clone(), self.value(&field.shape, depth + 1)))
                    .collect()
            }
            Shape::Union(variants) => {
                let variant = self.below(variants.len());
                self.value(&variants[variant], depth)
            }
            Shape::Named(name) => self.value(&Shape::of(&self.definitions[name]), depth),
        }
    }

    /// Replaces one field, somewhere inside a valid `value`.
    fn spoil(&mut self, value: &mut Value, shape: &Shape) {
        for form in shape.forms(&self.definitions) {
            match (form, &mut *value) {
                (Shape::Record(fields), Value::Object(given)) => {
                    let field = &fields[self.below(fields.len())];
                    return match given.get_mut(&field.name).filter(|_| self.below(4) > 0) {
                        Some(inner) => self.spoil(inner, &field.shape),
                        None => drop(given.insert(field.name.clone(), self.value(&field.shape, 0))),
                    };
                }
                (Shape::List(item), Value::Array(items)) if !items.is_empty() => {
                    let index = self.below(items.len());
                    return self.spoil(&mut items[index], &item);
                }
                _ => {}
            }
        }
        *value = self.value(shape, 0);
    }
}

/// Runs a little of a request, and renders it if that finishes it.
fn try_out(operation: &Operation, request: Value) -> Result<()> {
    let mut run = operation.start(request, &Host::default())?;
    for _ in 0..4 {
        if run.advance(20_000)?.finished {
            crate::cases::assert_renders(operation.name, run.finish()?.view);
            break;
        }
    }
    Ok(())
}

#[test]
fn no_request_panics() {
    let rounds = std::env::var("MEMTWIN_ROUNDS").map_or(120, |rounds| rounds.parse().unwrap());
    let (cases, mut panicked, mut accepted) = (crate::cases::all(), Vec::new(), 0);
    for operation in operations::all() {
        let mut schema = operation.schema();
        let mut maker = Maker {
            random: Xoshiro256PlusPlus::seed_from_u64(1),
            definitions: schema["$defs"].take(),
        };
        let shape = Shape::of(&schema);
        let valid: Vec<_> = cases
            .iter()
            .filter(|case| case["operation"] == operation.name && case["error"].is_null())
            .collect();
        for round in 0..rounds {
            let mut request = valid
                .get(round % (valid.len() + 1))
                .map_or_else(|| maker.value(&shape, 0), |case| case["request"].clone());
            (0..1 + round % 2).for_each(|_| maker.spoil(&mut request, &shape));
            match catch_unwind(AssertUnwindSafe(|| try_out(operation, request.clone()))) {
                Ok(result) => accepted += usize::from(result.is_ok()),
                Err(_) => panicked.push(format!("{} {request}", operation.name)),
            }
        }
    }
    assert!(panicked.is_empty(), "these panicked:\n{}", panicked.join("\n"));
    assert!(accepted > rounds, "only {accepted} requests got past validation");
}
