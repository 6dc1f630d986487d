//! Scenarios, their variations, and running the script of one.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_assemble::Design;
use pnc_net::{Name, Value};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, MemberKind};

use crate::elaborate::{Choice, Counted, Elaborator, Offer, Overrides};
use crate::imports::{Global, closure, named, scope};
use crate::units::{Declaration, syntax};
use crate::{Database, Db, File, Unit};

const MAX_VARIATIONS: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub name: Name,
    /// For one that reads another scenario, that of the other.
    pub(crate) declared: Declaration,
    is_untimed: bool,
}

impl Scenario {
    pub fn span(&self) -> Span {
        self.declared.span
    }

    /// For a test.
    pub fn with(&self, inputs: Inputs) -> Variation {
        Variation { scenario: self.clone(), choices: Vec::new(), inputs: Some(inputs) }
    }
}

/// What the command line adds to a file.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Each `param` that is given a value, with the text of that value.
    pub(crate) defines: Vec<(Unit, Unit)>,
    /// Further checks.
    pub(crate) checks: Vec<Unit>,
    /// Into how many parts each step of a grid is cut, if above 1.
    pub fineness: u32,
}

/// A scenario with one value chosen for each `vary`.
#[derive(Clone, Debug)]
pub struct Variation {
    pub scenario: Scenario,
    pub(crate) choices: Vec<Choice>,
    inputs: Option<Inputs>,
}

/// What the parameters of a test stand for.
#[derive(Clone, Debug)]
pub enum Inputs {
    /// One of its cases.
    Given(Vec<Value>),
    /// Variables with no value, for finding its paths.
    Open,
}

pub struct Assembly {
    /// None if the script could not be run to its end.
    pub design: Option<Design>,
    /// The value of each `param` that the scenario uses, those that it varies first.
    pub params: Vec<(Name, String)>,
    /// How many of them it varies.
    pub varied: usize,
    pub diagnostics: Vec<Diagnostic>,
}

pub fn scenarios(db: &dyn Db, file: File) -> Vec<Scenario> {
    declared_as(db, file, "scenario")
}

pub fn tests(db: &dyn Db, file: File) -> Vec<Scenario> {
    declared_as(db, file, "test")
}

/// The values of a test's parameters in each of its cases. One without parameters has one case.
pub fn cases(db: &dyn Db, test: &Scenario, settings: &Settings) -> (Vec<Vec<Value>>, Vec<Diagnostic>) {
    Elaborator::list_cases(
        db,
        Overrides { settings, scenario: test.declared.unit, choices: &[], inputs: None },
    )
}

/// The module or the function that a text names. With no `interface`, that is all its `pub` transitions.
pub fn offered(
    db: &Database,
    file: File,
    settings: &Settings,
    written: &str,
    interface: Option<&[Name]>,
) -> (Option<Offer>, Vec<Diagnostic>) {
    let overrides = Overrides { settings, scenario: file.whole(db), choices: &[], inputs: None };
    Elaborator::offered(db, overrides, db.snippet("the command line", written), interface)
}

fn declared_as(db: &dyn Db, file: File, keyword: &str) -> Vec<Scenario> {
    let declared = named(db, file).filter(|declared| declared.keyword == keyword);
    let scenario = |own: &Declaration| {
        let model = model_of(db, own);
        // A scenario that is read as a whole keeps its names and its variations.
        let other = match model.and_then(|model| scope(db, file).names.get(model.name()?)) {
            Some(Global::Item(other)) if other.keyword == "scenario" && model_of(db, other).is_none() => {
                other
            }
            _ => own,
        };
        Scenario { name: own.name.clone(), declared: other.clone(), is_untimed: model.is_some() }
    };
    declared.map(scenario).collect()
}

fn model_of<'db>(db: &'db dyn Db, scenario: &Declaration) -> Option<&'db ast::Expr> {
    if let MemberKind::Module(module) = syntax(db, scenario.unit) { module.model() } else { None }
}

impl Settings {
    /// Gives a `param` of the file, or of any that it imports, a value. `road::length` says which file's.
    pub fn define(&mut self, db: &Database, root: File, name: &str, value: &str) -> Result<(), Diagnostic> {
        let (stem, short) = name.rsplit_once("::").map_or((None, name), |(stem, short)| (Some(stem), short));
        let files = closure(db, root).0;
        let params =
            || files.iter().flat_map(|&file| named(db, file)).filter(|declared| declared.keyword == "param");
        let in_file = |declared: &Declaration| {
            stem.is_none_or(|stem| declared.unit.file(db).name(db) == format!("{stem}.pns"))
        };
        let matching: Vec<&Declaration> = match scope(db, root).names.get(name) {
            Some(Global::Item(declared)) if declared.keyword == "param" => vec![declared],
            _ => params().filter(|declared| declared.name == short && in_file(declared)).collect(),
        };
        match matching[..] {
            [declared] => {
                self.defines.retain(|(param, _)| *param != declared.unit);
                self.defines.push((declared.unit, db.snippet(&format!("-D {name}"), value)));
                Ok(())
            }
            [] => Err(Diagnostic::new(
                Code::Usage,
                Span::NONE,
                format!("`-D {name}` names no `param` of `{}`", root.name(db)),
            )
            .help("only what is declared with `param` can be set")
            .suggest(name, params().map(|declared| &declared.name))),
            [first, second, ..] => {
                let stem = first.unit.file(db).name(db).replace(".pns", "");
                Err(Diagnostic::new(
                    Code::Ambiguous,
                    first.span,
                    format!("several files have a `param {name}`"),
                )
                .label(second.span, "another one")
                .help(format!("say which, as in `-D {stem}::{name}=...`")))
            }
        }
    }

    pub fn add_check(&mut self, db: &Database, formula: &str) {
        self.checks.push(db.snippet("--check", formula));
    }
}

/// The `vary` statements of a scenario, in order.
pub(crate) fn varies(db: &dyn Db, scenario: Unit) -> Vec<(&ast::Name, &ast::Expr)> {
    let Some(MemberKind::Module(module)) = scenario.is_item(db).then(|| syntax(db, scenario)) else {
        return Vec::new();
    };
    module
        .members
        .iter()
        .filter_map(|member| {
            if let MemberKind::Vary(name, values) = &member.kind { Some((name, values)) } else { None }
        })
        .collect()
}

/// Every combination, the last `vary` changing fastest. The values of one may depend on others.
pub fn variations(
    db: &dyn Db,
    scenario: &Scenario,
    settings: &Settings,
) -> (Vec<Variation>, Vec<Diagnostic>) {
    let unit = scenario.declared.unit;
    let varied = varies(db, unit).into_iter().enumerate().filter_map(|(statement, (name, _))| {
        let Global::Item(param) = scope(db, unit.file(db)).names.get(&name.text)? else { return None };
        let is_pinned = settings.defines.iter().any(|(defined, _)| *defined == param.unit);
        (param.keyword == "param" && !is_pinned).then_some((statement, param))
    });
    let mut combiner = Combiner { db, scenario, settings, varied: varied.collect(), found: Vec::new() };
    let mut combinations = if combiner.may_be_few() { vec![Vec::new()] } else { Vec::new() };
    for _ in 0..combiner.varied.len() {
        combinations = combiner.with_one_more(combinations);
    }
    if combinations.is_empty() && combiner.found.is_empty() {
        let message = format!("a `vary` of `{}` has no values", scenario.name);
        let span = combiner
            .varied
            .keys()
            .exactly_one()
            .map_or(scenario.declared.span, |&it| varies(db, unit)[it].1.span);
        combiner.found.push(Diagnostic::new(Code::Variation, span, message));
    }
    combinations.iter_mut().for_each(|choices| choices.sort_by_key(|choice| choice.statement));
    combinations.sort_by(|one, other| one.iter().map(|it| it.index).cmp(other.iter().map(|it| it.index)));
    let variations = combinations.into_iter().map(|choices| Variation {
        scenario: scenario.clone(),
        choices,
        inputs: None,
    });
    (variations.collect(), pnc_source::distinct(combiner.found))
}

struct Combiner<'a> {
    db: &'a dyn Db,
    scenario: &'a Scenario,
    settings: &'a Settings,
    /// The `param` of each `vary` that is in force.
    varied: BTreeMap<usize, &'a Declaration>,
    found: Vec<Diagnostic>,
}

impl Combiner<'_> {
    fn count(&self, choices: &[Choice], statement: usize) -> Counted {
        let (settings, scenario) = (self.settings, self.scenario.declared.unit);
        Elaborator::count_choices(self.db, Overrides { settings, scenario, choices, inputs: None }, statement)
    }

    fn allows(&mut self, total: usize, statement: usize) -> bool {
        if total > MAX_VARIATIONS {
            let message = format!("`{}` has more than {MAX_VARIATIONS} variations", self.scenario.name);
            self.found.push(Diagnostic::new(Code::Limit, self.name(statement).span, message));
        }
        total <= MAX_VARIATIONS
    }

    /// Multiplies the first statements that depend on no other, so that too many are refused before they are listed.
    fn may_be_few(&mut self) -> bool {
        let mut total = 1usize;
        for statement in self.varied.keys().copied().collect_vec() {
            let Counted::Values(count, _) = self.count(&[], statement) else { break };
            total = total.saturating_mul(count);
            if !self.allows(total, statement) {
                return false;
            }
        }
        true
    }

    fn with_one_more(&mut self, combinations: Vec<Vec<Choice>>) -> Vec<Vec<Choice>> {
        let (mut counted, mut total) = (Vec::new(), 0usize);
        for choices in combinations {
            let Some((statement, count)) = self.next_vary(&choices) else { continue };
            total = total.saturating_add(count);
            if !self.allows(total, statement) {
                return Vec::new();
            }
            counted.push((choices, statement, count));
        }
        let longer = counted.iter().flat_map(|(choices, statement, count)| {
            let choice =
                |index| Choice { param: self.varied[statement].clone(), statement: *statement, index };
            (0..*count).map(move |index| choices.iter().cloned().chain([choice(index)]).collect())
        });
        longer.collect()
    }

    /// A `vary` whose values these choices settle, and how many it has.
    fn next_vary(&mut self, choices: &[Choice]) -> Option<(usize, usize)> {
        let is_open = |statement: &&usize| choices.iter().all(|choice| choice.statement != **statement);
        let mut statement = *self.varied.keys().find(is_open)?;
        let mut waiting = Vec::new();
        while !waiting.contains(&statement) {
            waiting.push(statement);
            match self.count(choices, statement) {
                Counted::After(other) => statement = other,
                Counted::Values(count, found) => {
                    self.found.extend(found);
                    return Some((statement, count));
                }
            }
        }
        let name = self.name(statement);
        let message = format!("the values of `{0}` depend on `{0}` itself", name.text);
        self.found.push(Diagnostic::new(Code::Variation, name.span, message));
        None
    }

    fn name(&self, statement: usize) -> &ast::Name {
        varies(self.db, self.scenario.declared.unit)[statement].0
    }
}

/// Runs the script of one variation.
pub fn assemble(db: &dyn Db, variation: &Variation, settings: &Settings) -> Assembly {
    let overrides = Overrides {
        settings,
        scenario: variation.scenario.declared.unit,
        choices: &variation.choices,
        inputs: variation.inputs.as_ref(),
    };
    let mut assembly = Elaborator::assemble(db, overrides, &variation.scenario.declared);
    if let Some(design) = assembly.design.as_mut().filter(|_| variation.scenario.is_untimed) {
        design.is_untimed = true;
        design.modules[design.scenario.index()].name = variation.scenario.name.clone();
    }
    assembly
}
