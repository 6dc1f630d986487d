//! The whole coloured net as JSON. Nothing is encoded or left out. `docs/formats.md` lists the fields.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_net::{
    ArcKind, ClassKind, Computation, Definition, Expr, Fold, Function, Loop, Measure, Op, PropertyKind,
    Rounding, Rule, Temporal, Timing, Type, Value, deep,
};
use pnc_source::Span;
use serde_json::{Value as Json, json};

use crate::File;
use crate::job::Job;

/// It changes only if a field changes its meaning.
const VERSION: u32 = 1;
/// A computation over cells is listed if its operands have at most so many values together.
const MOST_ROWS: u64 = 200_000;

pub fn write(job: &Job) -> Vec<File> {
    let (net, mut writer) = (job.net, Writer::default());
    let places = net.places.iter().map(|place| {
        let tokens = place
            .initial
            .iter()
            .map(|(token, count)| json!({ "value": value(token), "count": count.to_string() }));
        json!({
            "name": net.path(&place.origin),
            "aliases": place.aliases.iter().map(|alias| net.path(alias)).collect_vec(),
            "type": writer.ty(&place.ty),
            "tokens": tokens.collect_vec(),
        })
    });
    let places = list("places", places);
    let labels = net.labels.iter().map(|label| {
        json!({ "name": net.path(&label.origin), "parameters": label.parameters.iter().map(|ty| writer.ty(ty)).collect_vec() })
    });
    let labels = list("labels", labels);
    let transitions = net.transition_ids().zip(&net.transitions).map(|(id, transition)| {
        let roles = transition.roles.iter().map(|role| json!({ "label": role.label.0, "arguments": writer.exprs(&role.arguments) }));
        let own = json!({ "name": net.transition_name(id), "priority": transition.priority, "roles": roles.collect_vec() });
        let kind = match transition.timing {
            Timing::Free => return joined(own, writer.rule(&transition.rule)),
            Timing::Delay { .. } => "delay",
            Timing::Drawn(distribution, ..) => distribution.spelling().0,
            Timing::Rate(_) => "rate",
            Timing::Weight { .. } => "weight",
            Timing::Decision => "decision",
        };
        let values = writer.exprs(&transition.timing.exprs().cloned().collect_vec());
        let timing = json!({ "timing": { "kind": kind, "values": values } });
        joined(joined(own, timing), writer.rule(&transition.rule))
    });
    let transitions = list("transitions", transitions);
    let properties = job.properties.iter().map(|property| {
        json!({
            "name": net.path(&property.origin),
            "kind": if property.kind == PropertyKind::Measure { "measure" } else { "check" },
            "requirements": property.requirements.iter().map(|it| it.as_str()).collect_vec(),
            "formula": writer.expr(&property.formula),
        })
    });
    let properties = list("properties", properties);
    let fairness = net.fairness.iter().map(|fair| json!({ "label": fair.label.0, "strong": fair.strong }));
    let (functions, types) = (list("functions", writer.functions()), list("types", writer.types()));
    let lists = [types, functions, places, labels, transitions, list("fairness", fairness), properties];
    let head = format!(
        "\"format\": \"pnc-net\",\n\"version\": {VERSION},\n\"name\": {}",
        json!(net.name().as_str())
    );
    vec![File::new("json", format!("{{\n{head},\n{}\n}}\n", lists.join(",\n")))]
}

/// An item on each line keeps the file small, and its differences readable.
fn list(name: &str, items: impl IntoIterator<Item = Json>) -> String {
    format!("\"{name}\": [{}\n]", items.into_iter().map(|item| format!("\n  {item}")).join(","))
}

/// As those of a `lookup`: there is no row where it faults. None if they are too many, or cannot be worked out.
fn rows_over_cells(computation: &Computation, operands: &[Expr]) -> Option<Vec<Json>> {
    let domain = Type::tuple(operands.iter().map(|operand| operand.ty().clone()).collect());
    domain.size().filter(|&size| size <= MOST_ROWS)?;
    let mut rows = Vec::new();
    for arguments in domain.values() {
        match computation.0(arguments.items()) {
            Ok(result) => rows.push(arguments.items().iter().chain([&result]).map(value).collect()),
            Err(fault) if fault.as_limit().is_some() => return None,
            Err(_) => {}
        }
    }
    Some(rows)
}

fn joined(mut object: Json, more: Json) -> Json {
    if let (Json::Object(fields), Json::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

/// A number is a string, as it may outgrow a double: `"-3"`, `"5/2"`.
fn value(own: &Value) -> Json {
    match own {
        Value::Unit => Json::Null,
        Value::Bool(truth) => json!(truth),
        Value::Number(number) if number.is_integer() => json!(number.to_string()),
        Value::Number(number) => {
            json!(format!("{}/{}", number * &number.denominator(), number.denominator()))
        }
        Value::Text(text) => json!(text.as_str()),
        Value::Items(items) => items.iter().map(value).collect(),
    }
}

fn rounding(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::Up => "up",
        Rounding::Down => "down",
        Rounding::Nearest => "nearest",
    }
}

/// Numbers the types and functions as they are met.
#[derive(Default)]
struct Writer {
    types: IndexSet<Type>,
    functions: IndexSet<Arc<Function>>,
    declarations: IndexSet<Span>,
}

impl Writer {
    fn ty(&mut self, ty: &Type) -> usize {
        self.types.get_index_of(ty).unwrap_or_else(|| self.types.insert_full(ty.clone()).0)
    }

    fn types(&mut self) -> Vec<Json> {
        let mut all = Vec::new();
        while let Some(ty) = self.types.get_index(all.len()).cloned() {
            let names = |names: &[pnc_net::Name]| names.iter().map(ToString::to_string).collect_vec();
            all.push(match &ty {
                Type::Unit => json!({ "kind": "dot" }),
                Type::Bool => json!({ "kind": "bool" }),
                Type::Int => json!({ "kind": "int" }),
                Type::Real => json!({ "kind": "real" }),
                Type::Text => json!({ "kind": "string" }),
                Type::Any | Type::Pending(_) => json!({ "kind": "any" }),
                Type::Range(low, high) => {
                    json!({ "kind": "range", "low": low.to_string(), "high": high.to_string() })
                }
                Type::Grid(grid) => json!({
                    "kind": if grid.cells { "cells" } else { "grid" },
                    "low": value(&grid.low.clone().into()),
                    "step": value(&grid.step.clone().into()),
                    "size": grid.points.to_string(),
                }),
                Type::Class(class) => json!({
                    "kind": match class.kind {
                        ClassKind::Enum => "enum",
                        ClassKind::Symmetric => "symmetric",
                        ClassKind::Cyclic => "cyclic",
                    },
                    "name": class.name.as_str(),
                    "size": class.size.to_string(),
                    "values": names(&class.values),
                }),
                Type::Product(product) => json!({
                    "kind": "product",
                    "name": product.name.as_deref(),
                    "fields": names(&product.fields),
                    "parts": product.parts.iter().map(|part| self.ty(part)).collect_vec(),
                }),
                Type::List(item, longest) => json!({ "kind": "list", "item": self.ty(item), "max": longest }),
                Type::Array(index, item) => {
                    json!({ "kind": "array", "index": self.ty(index), "item": self.ty(item) })
                }
            });
        }
        all
    }

    fn functions(&mut self) -> Vec<Json> {
        let mut all = Vec::new();
        while let Some(function) = self.functions.get_index(all.len()).cloned() {
            let parameters = function
                .parameters
                .iter()
                .map(|(name, ty)| json!({ "name": name.as_str(), "type": self.ty(ty) }));
            let parameters = parameters.collect_vec();
            all.push(json!({
                "name": function.name.as_str(),
                "declaration": self.declarations.insert_full(function.span).0,
                "parameters": parameters,
                "result": self.ty(&function.result),
                "rounding": function.rounding.map(rounding),
                "any": function.any,
                "body": self.expr(&function.body),
            }));
        }
        all
    }

    fn rule(&mut self, rule: &Rule) -> Json {
        let variables = rule.variables.iter().map(|variable| {
            let definition = match &variable.definition {
                Definition::Free => json!({}),
                Definition::Let(value) => json!({ "let": self.expr(value) }),
                Definition::Pick(list) => json!({ "pick": self.expr(list) }),
            };
            joined(
                json!({ "id": variable.id.0, "name": variable.name.as_str(), "type": self.ty(&variable.ty) }),
                definition,
            )
        });
        let variables = variables.collect_vec();
        let arcs = rule.arcs.iter().map(|arc| {
            json!({
                "kind": match arc.kind {
                    ArcKind::Take => "take",
                    ArcKind::Read => "read",
                    ArcKind::Absent => "absent",
                    ArcKind::Reset => "reset",
                    ArcKind::Put => "put",
                },
                "place": arc.place.0,
                "repeat": arc.repeat.iter().map(|level| self.level(level)).collect_vec(),
                "count": self.expr(&arc.count),
                "token": self.expr(&arc.token),
            })
        });
        let arcs = arcs.collect_vec();
        let each = rule
            .each
            .iter()
            .map(|each| joined(json!({ "over": self.level(&each.over) }), self.rule(&each.body)));
        let each = each.collect_vec();
        json!({ "variables": variables, "guards": self.exprs(&rule.guards), "arcs": arcs, "for_each": each })
    }

    fn level(&mut self, level: &Loop) -> Json {
        json!({ "variable": level.variable.0, "source": self.expr(&level.source), "filter": self.expr(&level.filter) })
    }

    fn exprs(&mut self, exprs: &[Expr]) -> Json {
        deep(|| exprs.iter().map(|expr| self.expr(expr)).collect())
    }

    fn expr(&mut self, expr: &Expr) -> Json {
        let (op, details) = self.operator(expr);
        let mut object = joined(json!({ "op": op, "type": self.ty(expr.ty()) }), details);
        if !expr.args().is_empty() {
            object["args"] = self.exprs(expr.args());
        }
        object
    }

    fn operator(&mut self, expr: &Expr) -> (&'static str, Json) {
        let plain = |name| (name, json!({}));
        match expr.op() {
            Op::Const(own) => ("const", json!({ "value": value(own) })),
            Op::Var(variable) => ("var", json!({ "variable": variable.0 })),
            Op::Let(variable) => ("let", json!({ "variable": variable.0 })),
            Op::Round(way) => ("round", json!({ "rounding": rounding(*way) })),
            Op::Fit(way) => ("fit", json!({ "rounding": way.map(rounding) })),
            Op::Field(position) => ("field", json!({ "position": position })),
            Op::WithField(position) => ("with_field", json!({ "position": position })),
            Op::Skip(position) => ("skip", json!({ "position": position })),
            Op::Call(function) => {
                ("call", json!({ "function": self.functions.insert_full(function.clone()).0 }))
            }
            Op::Recall(span) => ("recall", json!({ "declaration": self.declarations.insert_full(*span).0 })),
            Op::Lookup(rows) => {
                let row = |(arguments, result): (&Vec<Value>, _)| {
                    arguments.iter().chain([result]).map(value).collect_vec()
                };
                ("lookup", json!({ "rows": rows.iter().map(row).collect_vec() }))
            }
            Op::Computed(computation) => {
                ("over_cells", json!({ "rows": rows_over_cells(computation, expr.args()) }))
            }
            Op::Fold(fold, variables) => {
                let name = match fold {
                    Fold::All => "forall",
                    Fold::Any => "exists",
                    Fold::Sum => "sum",
                    Fold::Min => "least",
                    Fold::Max => "greatest",
                    Fold::Collect => "collect",
                };
                (name, json!({ "variables": variables.iter().map(|variable| variable.0).collect_vec() }))
            }
            Op::Tokens(place) => ("tokens", json!({ "place": place.0 })),
            Op::Count(place) => ("count", json!({ "place": place.0 })),
            Op::Enabled(label) => ("enabled", json!({ "label": label.0 })),
            Op::Fires(label) => ("fires", json!({ "label": label.0 })),
            Op::Temporal(operator, window) => {
                let name = match operator {
                    Temporal::Always => "always",
                    Temporal::Eventually => "eventually",
                    Temporal::Next => "next",
                    Temporal::Until => "until",
                    Temporal::Some => "some",
                    Temporal::Every => "every",
                };
                let ends = window
                    .as_ref()
                    .map(|window| [&window.from, &window.to].map(|end| value(&end.clone().into())));
                (name, json!({ "within": ends }))
            }
            Op::Math(function) => plain(function.name()),
            Op::Measure(Measure::Chance(chance)) => {
                (chance.spelling().0, json!({ "with": chance.spelling().1 }))
            }
            Op::Measure(Measure::Highest) => plain("highest"),
            Op::Measure(Measure::Lowest) => plain("lowest"),
            Op::Measure(Measure::Earliest) => plain("earliest"),
            Op::Measure(Measure::Latest) => plain("latest"),
            Op::Wildcard | Op::Unknown => plain("wildcard"),
            Op::Not => plain("not"),
            Op::And => plain("and"),
            Op::Or => plain("or"),
            Op::If => plain("if"),
            Op::Eq => plain("=="),
            Op::Ne => plain("!="),
            Op::Lt => plain("<"),
            Op::Le => plain("<="),
            Op::Gt => plain(">"),
            Op::Ge => plain(">="),
            Op::Add => plain("+"),
            Op::Sub => plain("-"),
            Op::Mul => plain("*"),
            Op::Div => plain("/"),
            Op::Quotient => plain("quotient"),
            Op::Remainder => plain("%"),
            Op::Neg => plain("negate"),
            Op::Abs => plain("abs"),
            Op::Min => plain("min"),
            Op::Max => plain("max"),
            Op::Pow => plain("pow"),
            Op::Succ => plain("succ"),
            Op::Pred => plain("pred"),
            Op::Ordinal => plain("ordinal"),
            Op::Build => plain("build"),
            Op::Index => plain("index"),
            Op::WithIndex => plain("with_index"),
            Op::Len => plain("len"),
            Op::Concat => plain("concat"),
            Op::Repeat => plain("repeat"),
            Op::Contains => plain("in"),
            Op::Show => plain("text"),
            Op::Values => plain("values"),
            Op::Range => plain("range"),
            Op::Otherwise => plain("else"),
            Op::Deadlock => plain("deadlock"),
            Op::Faulty => plain("faulty"),
        }
    }
}
