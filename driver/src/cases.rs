//! The cases of tests as what the component is given, asked and told, for running them on an implementation.

use itertools::Itertools;
use pnc_analysis::{Database, Inputs};
use pnc_assemble::components::{End, Exchange};
use pnc_core::Control;
use pnc_net::{Expr, Name, State, Type, Value};
use pnc_source::{Code, Diagnostic};
use serde_json::json;

use crate::coverage::paths_of;
use crate::load::Test;
use crate::solve::Solver;

pub struct Case {
    pub(crate) test: Name,
    /// From 1.
    pub(crate) number: usize,
    pub(crate) component: Name,
    /// The same with its arguments.
    pub(crate) subject: String,
    /// A call of each service that the component requires, with any values.
    pub(crate) required: Vec<Call>,
    pub(crate) given: Vec<(Name, Datum)>,
    pub(crate) calls: Vec<Call>,
    pub(crate) then: Vec<(Name, Datum)>,
}

pub(crate) struct Call {
    pub service: Name,
    pub arguments: Vec<(Name, Datum)>,
    pub result: Option<Datum>,
    pub needs: Vec<Call>,
}

pub(crate) struct Datum(pub Value, pub Type);

/// The test must have passed.
pub fn recorded(db: &Database, test: &Test, control: &Control) -> Result<Vec<Case>, Vec<Diagnostic>> {
    let refusal = |message: String| vec![Diagnostic::new(Code::Usage, test.scenario.span(), message)];
    let record = |(position, values): (usize, &Vec<Value>)| {
        let (net, found) = paths_of(db, test, Inputs::Given(values.clone()))?;
        let marking = net.initial_marking();
        let state = State::new(&net, &marking);
        let mut taken = Vec::new();
        for path in &found.paths {
            let solver =
                Solver { variables: &path.variables, refuted: path.refuted.as_ref(), state: &state, control };
            let is_taken = solver
                .solve(&path.conditions, &Vec::new())
                .map_err(|stop| refusal(stop.to_string()))?
                .is_some();
            taken.extend(is_taken.then_some((path, solver)));
        }
        let (path, solver) = match &taken[..] {
            [(path, solver)]
                if path.end == End::Finishes && !path.variables.iter().any(|it| it.is_free()) =>
            {
                (path, solver)
            }
            _ => {
                return Err(refusal(format!(
                    "`{}` cannot be exported, as it can run in more than one way",
                    test.scenario.name
                )));
            }
        };
        let frame = solver.evaluated().map_err(|stop| refusal(stop.to_string()))?;
        let datum = |expr: &Expr| {
            let value = solver.value(expr, &mut frame.clone()).ok().flatten();
            Datum(value.expect("a test that passes has no fault"), expr.ty().clone())
        };
        Ok(Case {
            test: test.scenario.name.clone(),
            number: position + 1,
            component: net.instances[1].module.clone(),
            subject: found.subject.clone(),
            required: found
                .required
                .iter()
                .map(|it| call(it, &|it| Datum(Value::Unit, it.ty().clone())))
                .collect(),
            given: path.state.iter().map(|(name, start, _)| (name.clone(), datum(start))).collect(),
            calls: path.calls.iter().map(|exchange| call(exchange, &datum)).collect(),
            then: path.state.iter().map(|(name, _, end)| (name.clone(), datum(end))).collect(),
        })
    };
    test.cases.iter().enumerate().map(record).collect()
}

fn call(exchange: &Exchange, datum: &impl Fn(&Expr) -> Datum) -> Call {
    Call {
        service: exchange.service.clone(),
        arguments: exchange.arguments.iter().map(|(name, value)| (name.clone(), datum(value))).collect(),
        result: exchange.result.as_ref().map(datum),
        needs: exchange.needs.iter().map(|needed| call(needed, datum)).collect(),
    }
}

pub fn as_json(cases: &[Case]) -> String {
    let case = |case: &Case| {
        let calls = case.calls.iter().map(Call::json).collect_vec();
        json!({
            "test": case.test.as_str(), "case": case.number, "component": case.subject,
            "given": object(&case.given), "calls": calls, "then": object(&case.then),
        })
    };
    format!("{:#}\n", json!({ "schema": 1, "cases": cases.iter().map(case).collect_vec() }))
}

fn object(values: &[(Name, Datum)]) -> serde_json::Value {
    values.iter().map(|(name, Datum(value, ty))| (name.to_string(), plain(value, ty))).collect()
}

fn plain(value: &Value, ty: &Type) -> serde_json::Value {
    let items = || value.items().iter().enumerate().map(|(at, item)| plain(item, ty.part(at)));
    match (ty, value) {
        (_, Value::Bool(truth)) => json!(truth),
        (_, Value::Number(number)) if ty.is_integer() => json!(number.to_i64()),
        (_, Value::Number(number)) if ty.is_real() => json!(number.to_f64()),
        (Type::Product(product), _) if !product.fields.is_empty() => {
            product.fields.iter().map(Name::to_string).zip(items()).collect()
        }
        (_, Value::Items(_)) => items().collect(),
        _ => json!(ty.show(value)),
    }
}

impl Call {
    fn json(&self) -> serde_json::Value {
        json!({
            "service": self.service.as_str(), "arguments": object(&self.arguments),
            "result": self.result.as_ref().map(|Datum(value, ty)| plain(value, ty)),
            "needs": self.needs.iter().map(Call::json).collect_vec(),
        })
    }
}
