//! The text of a symmetric net, in the forms that the contest's nets use and its tools therefore read:
//! every sort has a name, every term a `numberof`, and `and` and `or` have two operands.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_formats::escaped;
use pnc_net::{ArcKind, ClassKind, Expr, Name, Op, Type, Value, VarId, deep};
use rustc_hash::FxHashMap;

use super::{MOST_VALUES, Place, Transition};
use crate::job::Job;
use crate::names::Names;
use crate::plain::Nodes;
use crate::pnml::Document;
use crate::text::put_line;
use crate::{File, Result};

pub fn write(job: &Job, places: &[Place], transitions: &[Transition]) -> Result<(File, Nodes)> {
    let mut names = Names::new(|_| false);
    let titles = places.iter().map(|place| &place.title).chain(transitions.iter().map(|it| &it.title));
    let mut ids = names.claim_all(titles);
    let nodes = Nodes { transitions: ids.split_off(places.len()), places: ids };
    let mut document = Document::new(&mut names, job.net.name(), "grammar/symmetricnet");
    let mut declared =
        Declarations { names, sorts: Default::default(), variables: Default::default(), text: String::new() };
    for (id, place) in nodes.places.iter().zip(places) {
        let sort = label("type", Some(declared.sort(&place.sorts).reference.clone()));
        let tokens = place.tokens.iter().map(|(row, count)| {
            let columns =
                row.iter().zip(&place.sorts).map(|(value, sort)| declared.value(value.as_ref(), sort));
            (tuple(columns.collect()), *count)
        });
        document.node("place", id, &place.title, &(sort + &label("hlinitialMarking", multiset(tokens))));
    }
    for (id, Transition { title, case, .. }) in nodes.transitions.iter().zip(transitions) {
        job.poll()?;
        let mut namesakes: FxHashMap<(&Name, &Type), usize> = FxHashMap::default();
        let variables: FxHashMap<VarId, String> = (case.variables.iter())
            .map(|variable| {
                let number =
                    namesakes.entry((&variable.name, &variable.ty)).and_modify(|it| *it += 1).or_default();
                (variable.id, declared.variable(&variable.name, &variable.ty, *number))
            })
            .collect();
        let guards = case.guards.iter().map(|guard| declared.term(guard, &variables));
        document.node("transition", id, title, &label("condition", junction("and", guards)));
        let mut arcs: IndexMap<_, Vec<(String, i64)>> = IndexMap::new();
        for term in &case.terms {
            let token = tuple(term.columns.iter().map(|column| declared.term(column, &variables)).collect());
            arcs.entry((term.kind, term.place)).or_default().push((token, term.count));
        }
        for ((kind, place), tokens) in arcs {
            let place = &nodes.places[place.index()];
            let (source, target) = if kind == ArcKind::Take { (place, id) } else { (id, place) };
            if let Some(tokens) = multiset(tokens.into_iter()) {
                document.arc(source, target, "", &label("hlinscription", Some(tokens)));
            }
        }
    }
    let declarations =
        label("declaration", Some(format!("<declarations>\n{}</declarations>", declared.text)));
    Ok((document.finish(&(declarations + "\n")), nodes))
}

fn label(name: &str, term: Option<String>) -> String {
    term.map(|term| format!("<{name}><structure>{term}</structure></{name}>")).unwrap_or_default()
}

fn operator(name: &str, operands: impl IntoIterator<Item = String>) -> String {
    format!("<{name}><subterm>{}</subterm></{name}>", operands.into_iter().join("</subterm><subterm>"))
}

fn junction(name: &str, operands: impl Iterator<Item = String>) -> Option<String> {
    operands.tree_reduce(|left, right| operator(name, [left, right]))
}

fn tuple(mut columns: Vec<String>) -> String {
    match columns.len() {
        0 => "<dotconstant/>".into(),
        1 => columns.remove(0),
        _ => operator("tuple", columns),
    }
}

/// None if it is empty.
fn multiset(tokens: impl Iterator<Item = (String, i64)>) -> Option<String> {
    let mut counts: IndexMap<String, i64> = IndexMap::new();
    tokens.for_each(|(token, count)| *counts.entry(token).or_default() += count);
    let [more, less] = [1, -1].map(|sign: i64| {
        let term = |(token, count): (&String, &i64)| {
            let number = format!("<numberconstant value=\"{}\"><positive/></numberconstant>", count.abs());
            operator("numberof", [number, token.clone()])
        };
        let mut terms = counts.iter().filter(|(_, count)| count.signum() == sign).map(term).collect_vec();
        if terms.len() < 2 { terms.pop() } else { Some(operator("add", terms)) }
    });
    match less {
        Some(less) => Some(operator("subtract", [more?, less])),
        None => more,
    }
}

struct Sort {
    /// The element that names it.
    reference: String,
    /// The ids of its values, if it is an enumeration.
    values: Vec<String>,
}

struct Declarations {
    names: Names,
    /// By their columns.
    sorts: FxHashMap<Vec<Type>, Sort>,
    /// Transitions share them. The number tells apart the namesakes in one transition.
    variables: FxHashMap<(Name, Type, usize), String>,
    text: String,
}

/// TAPAAL finds no value in a range that starts below 0, so a small one is listed instead.
fn as_range(ty: &Type) -> Option<String> {
    let Type::Range(low, high) = *ty else { return None };
    (low >= 0 || ty.size() > Some(MOST_VALUES))
        .then(|| format!("<finiteintrange start=\"{low}\" end=\"{high}\"/>"))
}

fn title(ty: &Type) -> String {
    match ty {
        Type::Range(low, high) => format!("Range {low} {high}"),
        Type::Bool => "Bool".into(),
        Type::Grid(_) => "Real".into(),
        Type::List(item, _) => format!("List {}", title(item)),
        Type::Array(_, item) => format!("Array {}", title(item)),
        _ => ty.to_string(),
    }
}

impl Declarations {
    fn sort(&mut self, columns: &[Type]) -> &Sort {
        if !self.sorts.contains_key(columns) {
            let title = if columns.is_empty() { "Dot".into() } else { columns.iter().map(title).join(" ") };
            let (id, mut values) = (self.names.claim(&title), Vec::new());
            let definition = match columns {
                [] => "<dot/>".into(),
                [only] => as_range(only).unwrap_or_else(|| self.enumeration(only, &id, &mut values)),
                _ => {
                    let mut parts = columns.chunks(1).map(|column| self.sort(column).reference.clone());
                    format!("<productsort>{}</productsort>", parts.join(""))
                }
            };
            put_line!(self.text, "<namedsort id=\"{id}\" name=\"{id}\">{definition}</namedsort>");
            self.sorts.insert(
                columns.to_vec(),
                Sort { reference: format!("<usersort declaration=\"{id}\"/>"), values },
            );
        }
        &self.sorts[columns]
    }

    fn enumeration(&mut self, ty: &Type, sort: &str, ids: &mut Vec<String>) -> String {
        let wraps = matches!(ty, Type::Class(class) if class.kind != ClassKind::Symmetric);
        let (kind, mut constants) =
            (if wraps { "cyclicenumeration" } else { "finiteenumeration" }, String::new());
        for value in ty.values() {
            let shown = ty.show(&value);
            let id = self.names.claim(&if shown.starts_with(char::is_uppercase) {
                shown.clone()
            } else {
                format!("{sort} {shown}")
            });
            constants += &format!("<feconstant id=\"{id}\" name=\"{}\"/>", escaped(&shown));
            ids.push(id);
        }
        format!("<{kind}>{constants}</{kind}>")
    }

    fn variable(&mut self, name: &Name, ty: &Type, number: usize) -> String {
        let (key, sort) =
            ((name.clone(), ty.clone(), number), self.sort(std::slice::from_ref(ty)).reference.clone());
        let declare = || {
            let id = self.names.claim(name);
            put_line!(self.text, "<variabledecl id=\"{id}\" name=\"{id}\">{sort}</variabledecl>");
            format!("<variable refvariable=\"{id}\"/>")
        };
        self.variables.entry(key).or_insert_with(declare).clone()
    }

    /// With none, all values.
    fn value(&mut self, value: Option<&Value>, ty: &Type) -> String {
        let sort = self.sort(std::slice::from_ref(ty));
        match (value, as_range(ty)) {
            (None, _) => format!("<all>{}</all>", sort.reference),
            (Some(value), Some(range)) => {
                format!(
                    "<finiteintrangeconstant value=\"{}\">{range}</finiteintrangeconstant>",
                    value.number()
                )
            }
            (Some(value), None) => {
                let position = ty.index_of(value).expect("a constant is a value of its column");
                format!("<useroperator declaration=\"{}\"/>", sort.values[position as usize])
            }
        }
    }

    fn term(&mut self, term: &Expr, variables: &FxHashMap<VarId, String>) -> String {
        let operands = deep(|| term.args().iter().map(|arg| self.term(arg, variables)).collect_vec());
        let name = match term.op() {
            Op::Const(_) | Op::Wildcard => return self.value(term.value(), term.ty()),
            Op::Var(variable) => return variables[variable].clone(),
            op @ (Op::And | Op::Or) => {
                let name = if *op == Op::And { "and" } else { "or" };
                return junction(name, operands.into_iter()).expect("a junction of nothing is a constant");
            }
            Op::Succ => "successor",
            Op::Pred => "predecessor",
            Op::Eq => "equality",
            Op::Ne => "inequality",
            Op::Lt => "lessthan",
            Op::Le => "lessthanorequal",
            Op::Gt => "greaterthan",
            Op::Ge => "greaterthanorequal",
            other => unreachable!("{other:?} has become a table"),
        };
        operator(name, operands)
    }
}
