//! TypeScript functions and types, which Node, the browser and the playground share.

use heck::ToLowerCamelCase;
use memtwin::shape::{Field, Shape};

use crate::api::{Api, Call, Definitions, NOTICE, accepted_name, data_name, with_default};

fn annotation(shape: &Shape, for_requests: bool) -> String {
    let inner = |shape: &Shape| annotation(shape, for_requests);
    match shape {
        Shape::Any => "unknown".into(),
        Shape::Null => "null".into(),
        Shape::Bool => "boolean".into(),
        Shape::Integer | Shape::Number => "number".into(),
        Shape::Text => "string".into(),
        Shape::Literal(text) => format!("{text:?}"),
        Shape::List(item) => {
            format!("{}<{}>", if for_requests { "ReadonlyArray" } else { "Array" }, inner(item))
        }
        Shape::Map(value) => format!("{{ [name: string]: {} }}", inner(value)),
        Shape::Named(name) => accepted_name(name)
            .filter(|_| for_requests)
            .map_or_else(|| data_name(name), String::from),
        Shape::Union(variants) => variants.iter().map(inner).collect::<Vec<_>>().join(" | "),
        Shape::Record(fields) => {
            let member = |field: &Field| {
                let name = if field.name.contains('-') {
                    format!("{:?}", field.name)
                } else {
                    field.name.clone()
                };
                let help =
                    comment(&if for_requests { with_default(field) } else { field.help.clone() });
                format!(
                    "{help}{name}{}: {};\n",
                    if field.required { "" } else { "?" },
                    inner(&field.shape)
                )
            };
            format!(
                "{{\n{}}}",
                textwrap::indent(&fields.iter().map(member).collect::<String>(), "  ")
            )
        }
    }
}

fn comment(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("/** {} */\n", text.replace("*/", "* /")) }
}

fn declarations(definitions: &Definitions, for_requests: bool) -> String {
    let declarations = definitions.iter().map(|(name, definition)| {
        let (help, name, body) = (
            comment(&definition.help),
            data_name(name),
            annotation(&definition.shape, for_requests),
        );
        match definition.shape {
            Shape::Record(_) => format!("\n{help}export interface {name} {body}\n"),
            _ => format!("\n{help}export type {name} = {body};\n"),
        }
    });
    declarations.collect()
}

pub(crate) fn requests(api: &Api) -> String {
    let import =
        "import type { FleetLike, KeysLike, ServerLike, SourceLike } from \"../inputs.js\";";
    format!("// {NOTICE}\n\n{import}\n{}", declarations(&api.requests, true))
}

pub(crate) fn reports(api: &Api) -> String {
    format!("// {NOTICE}\n{}", declarations(&api.reports, false))
}

pub(crate) fn operations(api: &Api) -> String {
    let function = |Call { operation, request, report }: &Call| {
        let definition = &api.requests[request];
        let default =
            if definition.fields().iter().any(|field| field.required) { "" } else { " = {}" };
        // `import` is a reserved word.
        let name = if operation.name == "import" {
            "importFleet".into()
        } else {
            operation.name.to_lower_camel_case()
        };
        format!(
            "\n{}export function {name}(\n  request: requests.{request}{default},\n  options?: RunOptions,\n): Promise<reports.{report} & Report> {{\n  \
             return run({:?}, request, [{}], options);\n}}\n",
            comment(&definition.help),
            operation.name,
            definition.key_fields(),
        )
    };
    format!(
        "// {NOTICE}\n\nimport {{ type Report, type RunOptions, run }} from \"../run.js\";\nimport type * as reports from \"./reports.js\";\n\
         import type * as requests from \"./requests.js\";\n{}",
        api.calls.iter().map(function).collect::<String>()
    )
}
