//! Writes the cases of tests as Rust: for each component a module with two traits, a function for each
//! case, and a macro that turns those into tests of one implementation.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_net::{Name, Type, Value};

use crate::cases::{Call, Case, Datum};

/// Rust's keywords, and the names that the written code uses itself.
const TAKEN: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn \
    for gen if impl in let loop macro match mod move mut needs override priv pub ref return self static struct super \
    trait true try type typeof unsafe unsized use virtual where while yield _";

const SCRIPT: &str = r#"    /// Reals are compared to nine decimal places.
    fn shown(value: impl std::fmt::Debug) -> String {
        format!("{value:.9?}").replace("-0.000000000", "0.000000000")
    }

    /// The calls that are still expected, in order, with their answers.
    #[derive(Default)]
    struct Script(Vec<(String, Box<dyn std::any::Any>)>);

    impl Script {
        fn reply<T: 'static>(&mut self, call: String) -> T {
            assert_eq!(Some(&call), self.0.first().map(|next| &next.0), "another call is expected");
            *self.0.remove(0).1.downcast().unwrap()
        }
    }
"#;

/// Gives different names different identifiers.
#[derive(Default)]
struct Identifiers(BTreeMap<String, String>);

impl Identifiers {
    fn of(&mut self, name: &str) -> String {
        if let Some(known) = self.0.get(name) {
            return known.clone();
        }
        let mut identifier = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_").to_ascii_lowercase();
        if !identifier.starts_with(|first: char| first.is_ascii_alphabetic()) {
            identifier.insert(0, 'n');
        }
        while TAKEN.split(' ').contains(&identifier.as_str()) || self.0.values().contains(&identifier) {
            identifier.push('_');
        }
        self.0.insert(name.into(), identifier.clone());
        identifier
    }
}

fn rust_type(ty: &Type) -> String {
    match ty {
        Type::Bool => "bool".into(),
        _ if ty.is_integer() => "i64".into(),
        _ if ty.is_real() => "f64".into(),
        Type::Product(product) => format!("({},)", product.parts.iter().map(rust_type).join(", ")),
        Type::List(item, _) | Type::Array(_, item) => format!("Vec<{}>", rust_type(item)),
        _ => "&'static str".into(),
    }
}

fn literal(value: &Value, ty: &Type) -> String {
    let items = || value.items().iter().enumerate().map(|(at, item)| literal(item, ty.part(at))).join(", ");
    match ty {
        Type::Bool => value.is_true().to_string(),
        _ if ty.is_integer() => format!("{}_i64", value.number()),
        _ if ty.is_real() => format!("{:?}_f64", value.number().to_f64()),
        Type::Product(_) => format!("({},)", items()),
        Type::List(..) | Type::Array(..) => format!("<{}>::from([{}])", rust_type(ty), items()),
        _ => format!("{:?}", ty.show(value)),
    }
}

impl Datum {
    fn literal(&self) -> String {
        literal(&self.0, &self.1)
    }
}

pub fn as_rust(cases: &[Case]) -> String {
    let (mut modules, mut names) = (Vec::new(), Identifiers::default());
    for (subject, component) in cases.iter().map(|case| (&case.subject, &case.component)).unique() {
        let is_alone = cases.iter().all(|case| case.component != *component || case.subject == *subject);
        let name = names.of(if is_alone { component } else { subject.trim_end_matches(')') });
        let own = cases.iter().filter(|case| case.subject == *subject).collect_vec();
        modules.push(format!("#[doc = {subject:?}]\n{}", module(&name, &own)));
    }
    format!("// Written by `pnc test --export rust`.\n\n{}", modules.join("\n"))
}

fn signature(call: &Call, extra: &str, names: &mut Identifiers) -> String {
    let mut parameters = Identifiers::default();
    let typed = call
        .arguments
        .iter()
        .map(|(name, Datum(_, ty))| format!(", {}: {}", parameters.of(name), rust_type(ty)))
        .join("");
    let result =
        call.result.as_ref().map(|Datum(_, ty)| format!(" -> {}", rust_type(ty))).unwrap_or_default();
    format!("fn {}(&mut self{extra}{typed}){result}", names.of(&call.service))
}

fn module(name: &str, cases: &[&Case]) -> String {
    let (mut names, mut functions) = (Identifiers::default(), Identifiers::default());
    let calls = || cases.iter().flat_map(|case| &case.calls);
    let needs = cases[0].required.iter().chain(calls().flat_map(|call| &call.needs));
    let needs = needs.unique_by(|call| &call.service).collect_vec();
    let mut methods = Vec::new();
    for (variable, Datum(_, ty)) in cases.iter().flat_map(|case| &case.given).unique_by(|(name, _)| name) {
        methods.push(format!("fn {}(&self) -> {};", names.of(&format!("get {variable}")), rust_type(ty)));
        methods.push(format!(
            "fn {}(&mut self, value: {});",
            names.of(&format!("set {variable}")),
            rust_type(ty)
        ));
    }
    methods.extend(
        calls()
            .unique_by(|call| &call.service)
            .map(|call| signature(call, ", needs: &mut dyn Needs", &mut names) + ";"),
    );
    let needed = needs.iter().map(|call| format!("        {};\n", signature(call, "", &mut names))).join("");
    let scripted = needs.iter().map(|call| answer(call, &mut names)).join("");
    let titles =
        cases.iter().map(|case| functions.of(&format!("{} {}", case.test, case.number))).collect_vec();
    let bodies = cases.iter().zip(&titles).map(|(case, title)| function(case, title, &mut names)).join("");
    let tests = titles.iter().map(|title| format!("        #[test]\n        fn {title}() {{\n            {name}::{title}(&mut $new);\n        }}\n")).join("");
    format!(
        "#[allow(dead_code, unused_mut, unused_variables)]\npub mod {name} {{\n    \
         /// The implementation under test.\n    pub trait Component {{\n        {}\n    }}\n\n    \
         /// What it may call meanwhile.\n    pub trait Needs {{\n{needed}    }}\n\n\
         {SCRIPT}\n    \
         impl Needs for Script {{\n{scripted}    }}\n{bodies}}}\n\n\
         /// Makes a test of each case. Its argument gives a new `{name}::Component`.\n\
         #[allow(unused_macros)]\nmacro_rules! {name}_tests {{\n    ($new:expr) => {{\n{tests}    }};\n}}\n",
        methods.join("\n        ")
    )
}

/// The method of the script for one required service.
fn answer(call: &Call, names: &mut Identifiers) -> String {
    let mut parameters = Identifiers::default();
    let given = call.arguments.iter().map(|(name, _)| parameters.of(name) + ",").join(" ");
    let (head, service) = (signature(call, "", names), call.service.as_str());
    format!(
        "        {head} {{\n            Script::reply(self, self::shown(({service:?}, {given})))\n        }}\n"
    )
}

fn function(case: &Case, title: &str, names: &mut Identifiers) -> String {
    let values = |values: &[(Name, Datum)]| values.iter().map(|(_, datum)| datum.literal()).collect_vec();
    let mut lines = case
        .given
        .iter()
        .map(|(name, it)| format!("subject.{}({});", names.of(&format!("set {name}")), it.literal()))
        .collect_vec();
    for call in &case.calls {
        lines.push("let mut needs = Script::default();".into());
        for needed in &call.needs {
            let arguments = values(&needed.arguments).into_iter().map(|it| it + ",").join(" ");
            let result = needed.result.as_ref().map_or("()".into(), Datum::literal);
            let service = needed.service.as_str();
            lines.push(format!("needs.0.push((shown(({service:?}, {arguments})), Box::new({result})));"));
        }
        let arguments = ["&mut needs".to_owned()].into_iter().chain(values(&call.arguments)).join(", ");
        let made = format!("subject.{}({arguments})", names.of(&call.service));
        lines.push(call.result.as_ref().map_or(format!("{made};"), |result| {
            format!("assert_eq!(shown({made}), shown({}));", result.literal())
        }));
        lines.push(
            "assert_eq!(needs.0.first().map(|next| &next.0), None, \"this call was not made\");".into(),
        );
    }
    lines.extend(case.then.iter().map(|(name, it)| {
        format!("assert_eq!(shown(subject.{}()), shown({}));", names.of(&format!("get {name}")), it.literal())
    }));
    format!(
        "\n    pub fn {title}(subject: &mut impl Component) {{\n        {}\n    }}\n",
        lines.join("\n        ")
    )
}
