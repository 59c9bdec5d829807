//! Python functions, request types and report classes.

use heck::ToUpperCamelCase;
use memtwin::shape::{Field, Shape};

use crate::api::{Api, Call, Definitions, NOTICE, accepted_name, data_name, with_default};

const KEYWORDS: [&str; 12] =
    ["as", "class", "del", "from", "global", "if", "import", "in", "is", "not", "pass", "with"];

/// Writes types, and the classes that the anonymous records among them need.
struct Types<'a> {
    for_requests: bool,
    /// What comes before a named type.
    module: &'static str,
    report_classes: Vec<&'a str>,
    classes: String,
}

impl Types<'_> {
    fn annotation(&mut self, shape: &Shape, name: &str) -> String {
        match shape {
            Shape::Any => "Any".into(),
            Shape::Null => "None".into(),
            Shape::Bool => "bool".into(),
            Shape::Integer => "int".into(),
            Shape::Number => "float".into(),
            Shape::Text => "str".into(),
            Shape::Literal(text) => format!("Literal[{text:?}]"),
            Shape::List(item) => format!(
                "{}[{}]",
                if self.for_requests { "Sequence" } else { "Rows" },
                self.annotation(item, name)
            ),
            Shape::Map(value) => format!(
                "{}[str, {}]",
                if self.for_requests { "Mapping" } else { "dict" },
                self.annotation(value, name)
            ),
            Shape::Named(named) if self.for_requests && named == "Duration" => {
                format!("{}Duration | timedelta", self.module)
            }
            Shape::Named(named) => match accepted_name(named).filter(|_| self.for_requests) {
                Some(accepted) => accepted.into(),
                None => format!("{}{}", self.module, data_name(named)),
            },
            Shape::Record(fields) => {
                self.class(name, "", fields);
                format!("{}{name}", self.module)
            }
            Shape::Union(variants) => {
                let literals: Vec<_> =
                    variants.iter().filter_map(literal).map(|text| format!("{text:?}")).collect();
                let mut parts = Vec::from_iter(
                    (!literals.is_empty()).then(|| format!("Literal[{}]", literals.join(", "))),
                );
                for (variant, number) in
                    variants.iter().filter(|variant| literal(variant).is_none()).zip(1..)
                {
                    let tag = if let Shape::Record(fields) = variant {
                        fields.iter().find_map(|field| literal(&field.shape))
                    } else {
                        None
                    };
                    let suffix =
                        tag.map_or_else(|| format!("Form{number}"), str::to_upper_camel_case);
                    parts.push(self.annotation(variant, &format!("{name}{suffix}")));
                }
                parts.join(" | ")
            }
        }
    }

    fn class(&mut self, name: &str, help: &str, fields: &[Field]) {
        let base = match () {
            _ if self.for_requests => "TypedDict, total=False",
            _ if self.report_classes.contains(&name) => "Report",
            _ => "Record",
        };
        let mut text = format!(
            "\n\nclass {name}({base}):\n{}",
            docstring(if help.is_empty() { "One form of a value." } else { help })
        );
        for field in fields {
            let mut annotation = self
                .annotation(&field.shape, &format!("{name}{}", field.name.to_upper_camel_case()));
            if self.for_requests && field.required {
                annotation = format!("Required[{annotation}]");
            } else if !self.for_requests && !field.required && !annotation.ends_with("None") {
                annotation += " | None";
            }
            text += &format!(
                "\n    {}: {annotation}\n{}",
                identifier(&field.name),
                docstring(&field.help)
            );
        }
        self.classes += &text;
    }

    fn module_text(mut self, definitions: &Definitions) -> String {
        let mut aliases = Vec::new();
        for (name, definition) in definitions {
            match &definition.shape {
                Shape::Record(fields) => self.class(&data_name(name), &definition.help, fields),
                shape => {
                    let is_alias = |(other, definition): (&String, &crate::api::Definition)| {
                        definition.fields().is_empty() && shape.holds(other)
                    };
                    let line = format!(
                        "{}: TypeAlias = {}\n",
                        data_name(name),
                        self.annotation(shape, name)
                    );
                    aliases.push((definitions.iter().any(is_alias), line));
                }
            }
        }
        // An alias is evaluated where it stands, so it must follow the classes and aliases in it.
        aliases.sort();
        format!(
            "{}\n\n{}",
            self.classes,
            aliases.into_iter().map(|(_, line)| line).collect::<String>()
        )
    }
}

fn literal(shape: &Shape) -> Option<&str> {
    if let Shape::Literal(text) = shape { Some(text) } else { None }
}

fn identifier(name: &str) -> String {
    if name == "import" {
        return "import_fleet".into();
    }
    format!("{}{}", name.replace('-', "_"), if KEYWORDS.contains(&name) { "_" } else { "" })
}

fn wrapped(text: &str, first: &str, rest: &str) -> String {
    let text = text.replace('\\', "\\\\").replace("\"\"\"", "'''");
    textwrap::fill(&text, textwrap::Options::new(96).initial_indent(first).subsequent_indent(rest))
}

fn docstring(text: &str) -> String {
    let space = if text.ends_with('"') { " " } else { "" };
    if text.is_empty() {
        String::new()
    } else {
        format!("{}{space}\"\"\"\n", wrapped(text, "    \"\"\"", "    "))
    }
}

const REQUEST_IMPORTS: &str =
    "from collections.abc import Mapping, Sequence\nfrom datetime import timedelta\n";
const ACCEPTED_IMPORT: &str = "from ._inputs import FleetLike, KeysLike, ServerLike, SourceLike\n";

pub(crate) fn requests(api: &Api) -> String {
    let types =
        Types { for_requests: true, module: "", report_classes: vec![], classes: String::new() };
    format!(
        "# {NOTICE}\n\n{REQUEST_IMPORTS}from typing import Any, Literal, TypeAlias, TypedDict\n\nfrom typing_extensions import Required\n\n{ACCEPTED_IMPORT}{}",
        types.module_text(&api.requests)
    )
}

pub(crate) fn reports(api: &Api) -> String {
    let report_classes = api.calls.iter().map(|call| call.report.as_str()).collect();
    let types = Types { for_requests: false, module: "", report_classes, classes: String::new() };
    format!(
        "# {NOTICE}\n\"\"\"The class of each report, and of each record within one.\"\"\"\n\nfrom __future__ import annotations\n\n\
         from typing import Any, Literal, TypeAlias\n\nfrom ._records import Record, Report, Rows\n{}",
        types.module_text(&api.reports)
    )
}

pub(crate) fn operations(api: &Api) -> String {
    let imports = format!(
        "{REQUEST_IMPORTS}\nfrom . import _requests\n{ACCEPTED_IMPORT}from ._progress import ProgressLike\n"
    );
    let names: String = api
        .calls
        .iter()
        .map(|call| format!("    {:?},\n", identifier(call.operation.name)))
        .collect();
    let functions: String = api.calls.iter().map(|call| function(api, call)).collect();
    format!(
        "# {NOTICE}\n\"\"\"One function for each operation.\"\"\"\n\nfrom __future__ import annotations\n\n\
         from typing import TYPE_CHECKING, Any, Literal, NoReturn\n\nfrom . import reports as _reports\nfrom ._run import run as _run\n\n\
         if TYPE_CHECKING:\n{}\n__all__ = [\n{names}]\n{functions}",
        textwrap::indent(&imports, "    ")
    )
}

fn function(api: &Api, Call { operation, request, report }: &Call) -> String {
    let definition = &api.requests[request];
    let mut types = Types {
        for_requests: true,
        module: "_requests.",
        report_classes: vec![],
        classes: String::new(),
    };
    let position = |field: &Field| operation.positional.iter().position(|name| *name == field.name);
    let mut fields: Vec<&Field> = definition.fields().iter().collect();
    fields.sort_by_key(|field| position(field).unwrap_or(usize::MAX));
    let mut parameters: Vec<String> = Vec::new();
    for field in &fields {
        let annotation = types
            .annotation(&field.shape, &format!("{request}{}", field.name.to_upper_camel_case()));
        let optional = if field.required {
            ""
        } else if annotation.ends_with("None") {
            " = None"
        } else {
            " | None = None"
        };
        parameters.push(format!("{}: {annotation}{optional}", identifier(&field.name)));
    }
    parameters.insert(operation.positional.len(), "*".into());
    // Unknown names reach the core, which suggests the nearest.
    parameters.extend(["progress: ProgressLike = True".into(), "**unknown: NoReturn".into()]);
    let parameters: String =
        parameters.iter().map(|parameter| format!("    {parameter},\n")).collect();
    let argument = |field: &&Field| {
        wrapped(&format!("{}: {}", field.name, with_default(field)), "        ", "            ")
            + "\n"
    };
    format!(
        "\n\ndef {}(\n{parameters}) -> _reports.{report}:\n{}\n\n    Args:\n{}        \
         progress: Whether a long run shows a bar, or a function to call as it goes.\n    \"\"\"\n    \
         return _run({:?}, _reports.{report}, locals(), [{}])\n",
        identifier(operation.name),
        wrapped(&definition.help, "    \"\"\"", "    "),
        fields.iter().map(argument).collect::<String>(),
        operation.name,
        definition.key_fields(),
    )
}
