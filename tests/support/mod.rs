//! What the tests share.

pub mod answers;
pub mod command;
pub mod oracle;
pub mod random_formula;
pub mod random_net;
pub mod seeds;

use std::path::Path;
use std::sync::{Arc, Mutex};

use pnc_core::{Control, Limits, Resources};
use pnc_driver::{Database, Loaded, Request};
use pnc_net::Net;
use pnc_portfolio::{Options, Outcome, Query};

/// Compiles text that is on no disk.
pub fn load(text: &str) -> (Database, Loaded) {
    let (mut db, path) = (Database::default(), Path::new("/nowhere/model.pns"));
    db.set_text(path, Some(text));
    let loaded = pnc_driver::load(&db, Request { files: vec![path.into()], ..Request::default() });
    (db, loaded)
}

/// The net of the first scenario, or the first error.
pub fn compile(text: &str) -> Result<Arc<Net>, String> {
    let (db, loaded) = load(text);
    loaded.subjects.first().map(|subject| subject.net(&db)).ok_or_else(|| {
        let error =
            loaded.diagnostics.first().map(|error| pnc_driver::report::Problem::of(&loaded.sources, error));
        error.map_or("there is no scenario".into(), |error| {
            format!("line {}: {}", error.location.line, error.message)
        })
    })
}

pub fn control(threads: usize) -> Control {
    Control::new(&Resources::new(Limits { threads: Some(threads), ..Limits::default() }), threads)
}

/// The count of the states, and then each property of the net.
pub fn queries(net: &Net) -> Vec<Query> {
    [Query::Count]
        .into_iter()
        .chain(net.properties.iter().map(|property| Query::Formula(property.formula.clone())))
        .collect()
}

pub fn decide(net: &Arc<Net>, queries: &[Query], options: Options, threads: usize) -> Vec<Outcome> {
    decide_under(net, queries, options, &control(threads))
}

pub fn decide_under(net: &Arc<Net>, queries: &[Query], options: Options, control: &Control) -> Vec<Outcome> {
    let outcomes = Mutex::new(vec![None; queries.len()]);
    pnc_portfolio::decide(net, queries, options, control, &|number, outcome| {
        assert!(outcomes.lock().unwrap()[number].replace(outcome).is_none(), "a query is reported once");
    });
    outcomes
        .into_inner()
        .unwrap()
        .into_iter()
        .map(|outcome| outcome.expect("every query is reported"))
        .collect()
}
