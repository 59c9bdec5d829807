//! The reference page: every operation's request and report.

use std::collections::BTreeSet;

use memtwin::shape::{Field, Shape};

use crate::api::{Api, Definitions, NOTICE, with_default};

const INTRODUCTION: &str = "Every operation takes the same request and gives the same report in each host. `sync_check` is \
    `memtwin sync check` on the command line, where a field such as `on_miss` is `--on-miss`, and `syncCheck` in JavaScript. \
    Fields in bold are required.";

pub(crate) fn page(api: &Api) -> String {
    let links: Vec<_> =
        api.calls.iter().map(|call| format!("[{0}](#{0})", call.operation.name)).collect();
    let mut text =
        format!("<!-- {NOTICE} -->\n\n# Reference\n\n{INTRODUCTION}\n\n{}\n", links.join(" · "));
    for call in &api.calls {
        let (request, report) = (&api.requests[&call.request], &api.reports[&call.report]);
        text += &format!("\n## {}\n\n{}\n\n", call.operation.name, request.help);
        text += &table("Request", request.fields(), &api.requests, true);
        text += &format!("\n{}", table("Report", report.fields(), &api.reports, false));
    }
    let whole: BTreeSet<&String> = api.calls.iter().map(|call| &call.request).collect();
    text += "\n## Parts of requests\n";
    for (name, definition) in api
        .requests
        .iter()
        .filter(|(name, definition)| !whole.contains(name) && !definition.fields().is_empty())
    {
        text += &format!(
            "\n### {name}\n\n{}\n\n{}",
            definition.help,
            table("Field", definition.fields(), &api.requests, true)
        );
    }
    text
}

fn table(heading: &str, fields: &[Field], definitions: &Definitions, for_requests: bool) -> String {
    let row = |field: &Field| {
        let mark = if for_requests && field.required { "**" } else { "" };
        let help = if for_requests { with_default(field) } else { field.help.clone() };
        format!(
            "| {mark}`{}`{mark} | {} | {} |\n",
            field.name,
            kind(&field.shape, definitions, for_requests),
            help.replace('|', "\\|")
        )
    };
    format!(
        "| {heading} | Type | Meaning |\n|---|---|---|\n{}",
        fields.iter().map(row).collect::<String>()
    )
}

fn kind(shape: &Shape, definitions: &Definitions, linked: bool) -> String {
    let inner = |shape: &Shape| kind(shape, definitions, linked);
    match shape {
        Shape::Any => "any".into(),
        Shape::Null => "null".into(),
        Shape::Bool => "boolean".into(),
        Shape::Integer => "integer".into(),
        Shape::Number => "number".into(),
        Shape::Text => "text".into(),
        Shape::Literal(text) => format!("`{text}`"),
        Shape::List(item) => format!("list of {}", inner(item)),
        Shape::Map(value) => format!("table of {}", inner(value)),
        Shape::Record(fields) => format!(
            "{{{}}}",
            fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ")
        ),
        Shape::Union(variants) => variants
            .iter()
            .filter(|variant| **variant != Shape::Null)
            .map(inner)
            .collect::<Vec<_>>()
            .join(", "),
        Shape::Named(name) => match (name.as_str(), &definitions[name].shape) {
            ("Source", _) => "file".into(),
            ("KeySource", _) => "keys".into(),
            ("Size" | "Duration" | "Rate", _) => name.to_lowercase(),
            (_, Shape::Record(_)) if linked => format!("[{name}](#{})", name.to_lowercase()),
            (_, Shape::Union(variants)) if variants.iter().any(|variant| variant.holds(name)) => {
                name.clone()
            }
            (_, shape) => inner(shape),
        },
    }
}
