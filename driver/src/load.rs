//! Reads and compiles everything that a command is given, before any of it is checked.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;
use pnc_analysis::{Database, Db, File, Inputs, Scenario, Settings, Variation};
use pnc_net::{Name, Net, Value};
use pnc_portfolio::Engine;
use pnc_source::{Code, Diagnostic, Sources, Span};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::modules::Modules;
use crate::refines::{Comparison, Pair};
use crate::report::{NetSize, Run};

/// Nets are kept up to this many nodes in all. The others are compiled again when their turn comes.
const KEPT_NODES: usize = 2_000_000;
const MAX_DIAGNOSTICS: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    /// PNS and PNML files, and after a PNML file, the contest's formula files for it.
    pub files: Vec<PathBuf>,
    pub defines: Vec<(String, String)>,
    pub scenario: Option<String>,
    /// Formulas to check instead of the files' own.
    pub checks: Vec<String>,
    /// The names of the only properties to decide.
    pub only: Vec<String>,
    /// The measure whose best strategy the controller follows.
    pub strategy: Option<String>,
    /// Whether it is an error if there is nothing to run.
    pub needs_scenario: bool,
    /// How many variations are compiled side by side. By default, one for each core.
    #[serde(skip)]
    pub threads: Option<usize>,
    /// Only scenarios are sent to workers.
    #[serde(skip)]
    pub purpose: Purpose,
    /// If only verdicts or counts are wanted, the engine for them. A scenario may then be checked without its flat net.
    pub verifier: Option<Engine>,
    /// Into how many parts each step of a grid is cut, if above 1.
    pub fineness: u32,
    /// Further values of `fineness`, each of which repeats all variations.
    pub resample: Vec<u32>,
}

/// What is compiled. With tests, `scenario` names one of those.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Scenarios,
    /// Each case of each test.
    Tests,
    /// The tests and their cases are only listed.
    Paths,
    Comparison(Comparison),
}

pub struct Test {
    pub(crate) scenario: Scenario,
    pub(crate) settings: Arc<Settings>,
    pub(crate) cases: Vec<Vec<Value>>,
}

/// One net to work on.
pub struct Subject {
    /// Its part of the report, with nothing found yet.
    pub run: Run,
    pub(crate) property_names: Vec<String>,
    is_drawn: bool,
    /// Unless it takes too much room.
    net: Option<Arc<Net>>,
    /// Unless it is drawn.
    recipe: Option<(Variation, Arc<Settings>)>,
    pub(crate) modules: Option<Modules>,
}

pub struct Loaded {
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
    /// Empty if there is an error.
    pub subjects: Vec<Subject>,
    pub tests: Vec<Test>,
    pub(crate) pair: Option<Pair>,
    pub request: Request,
}

impl NetSize {
    pub(crate) fn of(net: &Net, arcs: Option<usize>) -> NetSize {
        NetSize {
            instances: net.instances.len(),
            places: net.places.len(),
            transitions: net.transitions.len(),
            arcs: arcs.unwrap_or_else(|| {
                net.transitions
                    .iter()
                    .map(|transition| transition.rule.all_arcs().count() + transition.rule.each.len())
                    .sum()
            }),
            tokens: net.places.iter().map(|place| place.initial.total()).sum::<u128>().to_string(),
        }
    }
}

impl Subject {
    fn new(
        net: Arc<Net>,
        file: String,
        params: &[(Name, String)],
        varied: usize,
        arcs: Option<usize>,
    ) -> Subject {
        let run = Run {
            file,
            scenario: net.name().to_string(),
            params: params.iter().map(|(name, value)| (name.to_string(), value.clone())).collect(),
            varied: params[..varied].iter().map(|(name, _)| name.to_string()).collect(),
            net: NetSize::of(&net, arcs),
            ..Run::default()
        };
        let property_names = net.properties.iter().map(|property| net.path(&property.origin)).collect();
        Subject { run, property_names, is_drawn: arcs.is_some(), net: Some(net), recipe: None, modules: None }
    }

    /// The net as the engines are to see it. It shows the same tokens, and has the same behaviour.
    pub fn net_to_check(&self, db: &Database) -> Arc<Net> {
        if self.is_drawn { crate::ranges::as_enumerations(self.net(db)) } else { self.net(db) }
    }

    pub fn net(&self, db: &Database) -> Arc<Net> {
        let flattened = || pnc_assemble::flatten(&self.design(db).expect("it has been compiled before")).0;
        self.net.clone().unwrap_or_else(|| Arc::new(flattened()))
    }

    /// Its modules, unless it is PNML. This runs the script again.
    pub fn design(&self, db: &Database) -> Option<pnc_assemble::Design> {
        let (variation, settings) = self.recipe.as_ref()?;
        pnc_analysis::assemble(db, variation, settings).design
    }
}

impl Loaded {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

pub(crate) fn unexplained_gap(span: Span) -> Diagnostic {
    Diagnostic::new(Code::BadType, span, "the types here cannot be worked out")
        .help("an empty list may need one, as in `const NONE: list(Cell) = [];`")
}

pub fn usage_error(message: String) -> Diagnostic {
    Diagnostic::new(Code::Usage, Span::NONE, message)
}

pub fn load(db: &Database, request: Request) -> Loaded {
    if !request.resample.is_empty() {
        return crate::resample::load(db, request);
    }
    let mut loader = Loader {
        db,
        request: &request,
        diagnostics: Vec::new(),
        subjects: Vec::new(),
        scenarios: Vec::new(),
        undefined: Vec::new(),
        tests: Vec::new(),
        pair: None,
    };
    let files = request
        .files
        .iter()
        .map(|path| (db.file(path), path.display().to_string()))
        .unique_by(|(file, _)| *file)
        .collect_vec();
    let mut rest = &files[..];
    while let Some(((file, name), later)) = rest.split_first() {
        let formulas =
            later.iter().take_while(|(later, _)| file.is_xml(db) && is_formula_file(db, *later)).count();
        match file.is_xml(db) {
            true if request.purpose != Purpose::Scenarios => {
                loader.diagnostics.push(usage_error(format!("`{name}` is not a PNS file")))
            }
            true => loader.drawn(*file, name, later[..formulas].iter().map(|(file, _)| *file)),
            false => loader.written(*file, name),
        }
        rest = &later[formulas..];
    }
    loader.check_request(files.iter().filter(|(file, _)| !file.is_xml(db)).count());

    let (mut diagnostics, mut subjects) = (pnc_source::distinct(loader.diagnostics), loader.subjects);
    let (sources, tests, mut pair) = (db.sources(), loader.tests, loader.pair);
    if diagnostics.iter().any(Diagnostic::is_error) {
        diagnostics.retain(Diagnostic::is_error);
        subjects.clear();
        pair = None;
    }
    diagnostics.sort_by_cached_key(|found| {
        sources.locate(found.span).map(|at| (at.file.path().to_owned(), at.bytes.start))
    });
    if diagnostics.len() > MAX_DIAGNOSTICS {
        let code = diagnostics[MAX_DIAGNOSTICS].code;
        let more = diagnostics.drain(MAX_DIAGNOSTICS..).count();
        diagnostics.push(Diagnostic::new(code, Span::NONE, format!("{more} more messages are left out")));
    }
    Loaded { sources, diagnostics, subjects, tests, pair, request }
}

fn is_formula_file(db: &Database, file: File) -> bool {
    let text = file.text(db);
    file.is_xml(db) && text[..text.floor_char_boundary(4096)].contains("<property-set")
}

struct Loader<'a> {
    db: &'a Database,
    request: &'a Request,
    diagnostics: Vec<Diagnostic>,
    subjects: Vec<Subject>,
    scenarios: Vec<Name>,
    tests: Vec<Test>,
    pair: Option<Pair>,
    /// An error for each `-D` and each file that has no such `param`.
    undefined: Vec<(usize, Diagnostic)>,
}

impl Loader<'_> {
    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.fineness = self.request.fineness;
        self.request.checks.iter().for_each(|formula| settings.add_check(self.db, formula));
        settings
    }

    fn drawn(&mut self, file: File, name: &str, formula_files: impl Iterator<Item = File>) {
        let (imported, found) = pnc_analysis::read_net(self.db, file);
        self.diagnostics.extend(found);
        let Some(mut imported) = imported else { return };
        let mut read = vec![pnc_analysis::formulas_on(self.db, &imported, &self.settings())];
        read.extend(formula_files.map(|file| {
            pnc_formats::read_contest_formulas(file.whole(self.db).id(self.db), file.text(self.db), &imported)
        }));
        for (properties, found) in read {
            imported.net.properties.extend(properties);
            self.diagnostics.extend(found);
        }
        self.scenarios.push(imported.net.name().clone());
        self.subjects.push(Subject::new(Arc::new(imported.net), name.into(), &[], 0, Some(imported.arcs)));
    }

    fn written(&mut self, file: File, name: &str) {
        let (db, mut settings) = (self.db, self.settings());
        let found = pnc_analysis::diagnostics(db, file);
        // Each variation would take as long to reach the same limit.
        let is_hopeless = found.iter().any(|error| error.code == Code::Limit);
        self.diagnostics.extend(found);
        for (number, (param, value)) in self.request.defines.iter().enumerate().filter(|_| file.exists(db)) {
            match settings.define(db, file, param, value) {
                Err(error) if error.code == Code::Usage => self.undefined.push((number, error)),
                other => self.diagnostics.extend(other.err()),
            }
        }
        let (settings, mut variations) = (Arc::new(settings), Vec::new());
        let runnable = match &self.request.purpose {
            Purpose::Scenarios => pnc_analysis::scenarios(db, file),
            Purpose::Tests | Purpose::Paths => pnc_analysis::tests(db, file),
            Purpose::Comparison(_) if self.diagnostics.iter().any(Diagnostic::is_error) => return,
            Purpose::Comparison(comparison) => {
                self.pair = Pair::of(db, file, &settings, comparison)
                    .map_err(|found| self.diagnostics.extend(found))
                    .ok();
                return;
            }
        };
        for scenario in runnable {
            self.scenarios.push(scenario.name.clone());
            if is_hopeless || self.request.scenario.as_ref().is_some_and(|wanted| *wanted != scenario.name) {
                continue;
            } else if self.request.purpose == Purpose::Scenarios {
                let (found, problems) = pnc_analysis::variations(db, &scenario, &settings);
                variations.extend(found);
                self.diagnostics.extend(problems);
            } else {
                variations.extend(self.test(scenario, &settings));
            }
        }
        let compiled = self.compile_all(variations, &settings, name);
        let (mut gap, mut all) = (None, Vec::new());
        for Compiled { subject, findings, first_gap } in compiled {
            all.push(findings);
            self.subjects.extend(subject);
            gap = gap.or(first_gap);
        }
        self.diagnostics.extend(pnc_analysis::agreed(all));
        let gap = gap.filter(|_| !self.diagnostics.iter().any(Diagnostic::is_error));
        self.diagnostics.extend(gap.map(unexplained_gap));
    }

    /// Gives the cases that are to be compiled.
    fn test(&mut self, scenario: Scenario, settings: &Arc<Settings>) -> Vec<Variation> {
        let (cases, problems) = pnc_analysis::cases(self.db, &scenario, settings);
        let is_run = self.request.purpose == Purpose::Tests;
        self.diagnostics.extend(problems);
        if is_run && cases.is_empty() && !self.diagnostics.iter().any(Diagnostic::is_error) {
            let error = Diagnostic::new(
                Code::Variation,
                scenario.span(),
                format!("`{}` has parameters, but no cases", scenario.name),
            );
            self.diagnostics.push(error.help("add `cases ...;`; `pnc test --generate` proposes some"));
        }
        let variations =
            cases.iter().filter(|_| is_run).map(|case| scenario.with(Inputs::Given(case.clone()))).collect();
        self.tests.push(Test { scenario, settings: settings.clone(), cases });
        variations
    }

    fn compile_all(&self, variations: Vec<Variation>, settings: &Arc<Settings>, file: &str) -> Vec<Compiled> {
        let (kept, hopeless) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
        let verifier = self.request.verifier.filter(|_| self.request.strategy.is_none());
        let compile = |db: &mut Database, (number, variation): (usize, Variation)| {
            let compiled = (number < hopeless.load(Relaxed))
                .then(|| compile(db, variation, settings, file, &kept, verifier))?;
            if compiled.findings.diagnostics.iter().any(|error| error.code == Code::Limit) {
                hopeless.fetch_min(number, Relaxed);
            }
            Some((number, compiled))
        };
        let (mut db, threads) = (self.db.clone(), self.request.threads.unwrap_or(0));
        let pool = (variations.len() > 1 && threads != 1).then(|| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(crate::stack_bytes()).build().ok()
        });
        let compiled: Vec<_> = match pool.flatten() {
            Some(pool) => {
                pool.install(|| variations.into_par_iter().enumerate().map_with(db, compile).collect())
            }
            None => variations.into_iter().enumerate().map(|variation| compile(&mut db, variation)).collect(),
        };
        // Which later ones had begun by then is a matter of chance.
        compiled
            .into_iter()
            .flatten()
            .filter(|(number, _)| *number <= hopeless.load(Relaxed))
            .map(|(_, it)| it)
            .collect()
    }

    fn check_request(&mut self, written_files: usize) {
        let (request, broken) = (self.request, self.diagnostics.iter().any(Diagnostic::is_error));
        for (number, (name, _)) in request.defines.iter().enumerate() {
            let errors = self.undefined.iter().filter(|(own, _)| *own == number).collect_vec();
            if errors.len() == written_files {
                self.diagnostics.push(errors.first().map_or_else(
                    || usage_error(format!("`-D {name}` is for PNS files; a PNML net has no `param`")),
                    |(_, error)| error.clone(),
                ));
            }
        }
        let (noun, help) = match request.purpose {
            Purpose::Scenarios => {
                ("scenario", "a `module` is run by a `scenario` that holds an instance of it")
            }
            _ => ("test", "a test is written `test name of Component { expect ...; }`"),
        };
        if let Some(wanted) = request
            .scenario
            .as_ref()
            .filter(|wanted| !broken && self.scenarios.iter().all(|name| name != *wanted))
        {
            self.diagnostics
                .push(usage_error(format!("there is no {noun} `{wanted}`")).suggest(wanted, &self.scenarios));
        } else if request.needs_scenario && !broken && self.scenarios.is_empty() {
            self.diagnostics.push(usage_error(format!("there is no {noun} to run")).help(help));
        }
        let names = self
            .subjects
            .iter()
            .flat_map(|subject| &subject.property_names)
            .map(String::as_str)
            .chain(crate::properties::BUILT_IN)
            .unique()
            .collect_vec();
        for wanted in request
            .only
            .iter()
            .filter(|wanted| !broken && !names.iter().any(|name| crate::properties::selects(wanted, name)))
        {
            self.diagnostics.push(
                usage_error(format!("there is no check or measure `{wanted}`")).suggest(wanted, &names),
            );
        }
    }
}

/// What came of one variation.
struct Compiled {
    subject: Option<Subject>,
    findings: pnc_analysis::Findings,
    /// Where its net lacks something. Some error must explain that, or the net would be a wrong one.
    first_gap: Option<Span>,
}

fn compile(
    db: &Database,
    variation: Variation,
    settings: &Arc<Settings>,
    file: &str,
    kept: &AtomicUsize,
    verifier: Option<Engine>,
) -> Compiled {
    let mut assembly = pnc_analysis::assemble(db, &variation, settings);
    let (scenario, design) = (variation.scenario.span(), assembly.design.take());
    let first_gap = design.as_ref().map_or(Some(scenario), pnc_assemble::Design::first_gap);
    let subject = design.map(|design| {
        let (net, found, modules) = crate::modules::prepared(design, verifier);
        let is_summarised = modules.as_ref().is_some_and(|it| Arc::ptr_eq(it.outline(), &net));
        assembly.diagnostics.extend(found);
        let nodes = net.places.len() + net.transitions.len();
        let mut subject = Subject::new(net, file.into(), &assembly.params, assembly.varied, None);
        (subject.run.summarised, subject.modules) = (is_summarised, modules);
        if kept.fetch_add(nodes, Relaxed) > KEPT_NODES && !is_summarised {
            subject.net = None;
        }
        subject.recipe = Some((variation, settings.clone()));
        subject
    });
    Compiled { subject, findings: assembly.into_findings(scenario), first_gap }
}
