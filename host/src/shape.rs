//! The few kinds of type that requests and reports are made of, read from their JSON Schema.
//! The command line's flags and the generated Python and TypeScript both start from these.

use serde_json::Value;

/// A type.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// Any JSON value.
    Any,
    /// Null.
    Null,
    /// True or false.
    Bool,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// Any text.
    Text,
    /// Exactly this text.
    Literal(String),
    /// A list.
    List(Box<Shape>),
    /// A table with any names.
    Map(Box<Shape>),
    /// A table with these fields.
    Record(Vec<Field>),
    /// Any one of these.
    Union(Vec<Shape>),
    /// The definition of this name.
    Named(String),
}

/// One field of a record.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub shape: Shape,
    /// Whether it must be present.
    pub required: bool,
    /// Its documentation, on one line.
    pub help: String,
    /// Its value when absent, unless that is empty.
    pub default: Option<Value>,
    /// Whether it is one of a fleet's client options.
    pub client_option: bool,
}

impl Shape {
    /// The shape that `schema` describes.
    pub fn of(schema: &Value) -> Self {
        let variants = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
        if let Some(reference) = schema["$ref"].as_str().filter(|_| schema["properties"].is_null())
        {
            Self::Named(reference.rsplit('/').next().unwrap_or_default().into())
        } else if let Some(text) = schema["const"].as_str() {
            Self::Literal(text.into())
        } else if let Some(values) = schema["enum"].as_array() {
            Self::union(
                values.iter().map(|value| {
                    value.as_str().map_or(Self::Null, |text| Self::Literal(text.into()))
                }),
            )
        } else if let Some(variants) = variants {
            // A struct that flattens an enum has fields that all its variants share.
            let shared = fields(schema);
            Self::union(variants.iter().map(|variant| match Self::of(variant) {
                Self::Record(own) => Self::Record([shared.clone(), own].concat()),
                other => other,
            }))
        } else if let Some(types) = schema["type"].as_array() {
            Self::union(types.iter().map(|name| Self::of_type(name, schema)))
        } else {
            Self::of_type(&schema["type"], schema)
        }
    }

    fn of_type(name: &Value, schema: &Value) -> Self {
        match name.as_str().unwrap_or_default() {
            "null" => Self::Null,
            "boolean" => Self::Bool,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "string" => Self::Text,
            "array" => Self::List(Box::new(match schema["prefixItems"].as_array() {
                Some(items) => Self::union(items.iter().map(Self::of)),
                None => Self::of(&schema["items"]),
            })),
            "object" if schema["properties"].is_object() => Self::Record(fields(schema)),
            "object" => {
                let patterned =
                    schema["patternProperties"].as_object().and_then(|all| all.values().next());
                Self::Map(Box::new(Self::of(patterned.unwrap_or(&schema["additionalProperties"]))))
            }
            _ => Self::Any,
        }
    }

    fn union(shapes: impl Iterator<Item = Self>) -> Self {
        let mut all = Vec::new();
        for shape in shapes.flat_map(Self::into_variants) {
            if !all.contains(&shape) {
                all.push(shape);
            }
        }
        if all.len() == 1 { all.remove(0) } else { Self::Union(all) }
    }

    /// The members of a union, or else the shape itself.
    pub fn into_variants(self) -> Vec<Self> {
        match self {
            Self::Union(variants) => variants,
            other => vec![other],
        }
    }

    /// Whether this is the definition called `name`, or a union or list that holds it.
    pub fn holds(&self, name: &str) -> bool {
        match self {
            Self::Named(own) => own == name,
            Self::List(item) => item.holds(name),
            Self::Union(variants) => variants.iter().any(|variant| variant.holds(name)),
            _ => false,
        }
    }

    /// Every form that a value may take, with names looked up in `definitions`.
    pub fn forms(&self, definitions: &Value) -> Vec<Self> {
        match self {
            Self::Named(name) => Self::of(&definitions[name]).forms(definitions),
            Self::Union(variants) => {
                variants.iter().flat_map(|variant| variant.forms(definitions)).collect()
            }
            Self::Null => vec![],
            other => vec![other.clone()],
        }
    }
}

/// The documentation in `schema`, on one line.
pub fn help(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// The fields of the record that `schema` describes.
pub fn fields(schema: &Value) -> Vec<Field> {
    let is_empty = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null() || other == "" || other == false,
    };
    let field = |(name, field): (&String, &Value)| Field {
        name: name.clone(),
        shape: Shape::of(field),
        required: schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|other| other == name)),
        help: help(field),
        default: field.get("default").filter(|value| !is_empty(value)).cloned(),
        client_option: field["x-client-option"] == true,
    };
    schema["properties"].as_object().into_iter().flatten().map(field).collect()
}
