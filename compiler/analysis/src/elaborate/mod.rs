//! The elaborator. It walks the syntax once to resolve names, check types, evaluate what is known at
//! compile time, and leave the rest as expressions of the net.
//!
//! When it checks an item alone, arguments and `param`s are unknown values and pending types, both
//! branches of an `if` are visited, and a loop is visited once. Whatever is in error is unknown too,
//! and the unknown fits everywhere, so one mistake gives one message.

mod annotations;
mod arcs;
mod builtins;
mod calls;
mod candidates;
mod cases;
mod chance;
mod conditions;
mod csv_table;
mod destructuring;
mod drawn;
mod edits;
mod entity;
mod exprs;
mod families;
mod functions;
mod fusions;
mod globals;
mod harness;
mod instances;
mod interfaces;
mod limits;
mod lists;
mod locals;
mod loops;
mod markings;
mod members;
mod modules;
mod nodes;
mod notes;
mod observations;
mod offers;
mod operators;
mod params;
mod paths;
mod patterns;
mod placement;
mod postponed;
mod properties;
mod queries;
mod routines;
mod rules;
mod scopes;
mod services;
mod settled;
mod signals;
mod steps;
mod terms;
mod timing;
mod type_exprs;
mod typing;
mod variables;

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use pnc_assemble::{Design, Gaps, Module};
use pnc_net::{Evaluator, Expr, Name, Settled, Value, VarId};
use pnc_source::{Code, Diagnostic, Label, Span};
use pnc_syntax::ast;
use rustc_hash::{FxHashMap, FxHashSet};

use self::entity::Applied;
use self::globals::Evaluated;
use self::modules::{ModuleKey, Work};
use self::notes::Notes;
pub use self::offers::Offer;
use self::queries::Held;
use self::scopes::{ScopeId, Scopes};
use crate::check::Checked;
use crate::units::Declaration;
use crate::{Assembly, Db, Inputs, Settings, Unit};

/// The value that one `vary` takes.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub param: Declaration,
    pub statement: usize,
    pub index: usize,
}

/// How many values a `vary` has, as far as the choices made so far tell.
pub(crate) enum Counted {
    Values(usize, Vec<Diagnostic>),
    /// They depend on this other `vary`.
    After(usize),
}

/// Where `param`s get their values, before their defaults.
#[derive(Clone, Copy)]
pub(crate) struct Overrides<'db> {
    pub settings: &'db Settings,
    pub scenario: Unit,
    pub choices: &'db [Choice],
    /// Only for a test.
    pub inputs: Option<&'db Inputs>,
}

/// When an expression is evaluated, which decides what it may look at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Script,
    Rule,
    Property,
}

/// What belongs to one transition, property, function or constant.
#[derive(Default)]
struct Context {
    stage: Stage,
    next_variable: u32,
    /// How many loops around this point could be unrolled, should a constant be needed.
    unrollable: u32,
    wants_unrolling: bool,
    /// How many conditions around this point are not known to hold, while an item is checked alone.
    doubts: u32,
    /// It extends a transition whose variables are not known, so an unknown name may be one of them.
    open_scope: bool,
    /// The functions that are called here while their own bodies are still being elaborated.
    recalls: Vec<Span>,
    /// How many tests around this point ask whether a query selects anything, or how much.
    probes: u32,
    /// What a check demands under the `forall` that it starts with.
    demand: Option<Span>,
    /// The values for which that is false whatever the state.
    culprits: Vec<String>,
    /// By the identity of each constant.
    settled: FxHashMap<usize, Settled>,
    /// Only in a service or a `run` block.
    routine: Option<Box<routines::Unfinished>>,
}

pub(crate) struct Elaborator<'db> {
    db: &'db dyn Db,
    /// None while an item is checked alone.
    overrides: Option<Overrides<'db>>,
    scopes: Scopes<'db>,
    /// None while it is being evaluated.
    globals: IndexMap<Unit, (Name, Option<Evaluated<'db>>)>,
    /// A cycle among items, until the item that it starts from reports it.
    circular: Option<Diagnostic>,
    /// A `vary` whose value was asked for before it was chosen.
    awaited_vary: Option<usize>,
    /// Each module with its arguments, once.
    applied: FxHashMap<ModuleKey, Rc<Applied<'db>>>,
    /// The instances that each module declares, by its scope.
    held: FxHashMap<ScopeId, Vec<Held<'db>>>,
    outlines: usize,
    /// The parameters of the test that is run, with their values.
    case: Vec<(Name, String)>,
    modules: Vec<Module>,
    work: Box<Work<'db>>,
    context: Context,
    /// The instances being elaborated, outermost first: name, module and statement.
    chain: Vec<(Name, Name, Span)>,
    /// The types and defaults of parameters that are being evaluated.
    open_parameters: Vec<Span>,
    steps: u64,
    /// How often a function has been written out inside one that it calls back.
    copies: usize,
    /// The limit or the cycle that ended the work. It is never retracted.
    given_up: Option<Diagnostic>,
    gaps: Gaps,
    uses: IndexSet<Unit>,
    /// The members that the subject or the command line asks about, and that need not be there.
    probes: Vec<ast::Name>,
    /// The unit whose own mistakes are wanted, when it is checked alone.
    subject: Option<Unit>,
    diagnostics: Vec<Diagnostic>,
    reported: FxHashSet<(Code, Span)>,
    /// Only while the subject is indexed for the editor.
    notes: Option<Box<Notes<'db>>>,
}

impl<'db> Elaborator<'db> {
    fn new(db: &'db dyn Db, overrides: Option<Overrides<'db>>, subject: Option<Unit>) -> Self {
        Elaborator {
            db,
            overrides,
            subject,
            scopes: Scopes::default(),
            globals: IndexMap::default(),
            circular: None,
            awaited_vary: None,
            applied: FxHashMap::default(),
            held: FxHashMap::default(),
            outlines: 0,
            case: Vec::new(),
            modules: Vec::new(),
            work: Box::default(),
            context: Context::default(),
            chain: Vec::new(),
            open_parameters: Vec::new(),
            steps: 0,
            copies: 0,
            given_up: None,
            gaps: Gaps::default(),
            uses: IndexSet::default(),
            probes: Vec::new(),
            diagnostics: Vec::new(),
            reported: FxHashSet::default(),
            notes: None,
        }
    }

    pub fn check_alone(db: &'db dyn Db, unit: Unit) -> Checked {
        let mut elaborator = Elaborator::new(db, None, Some(unit));
        elaborator.check_item(unit);
        Checked { diagnostics: elaborator.findings(), uses: elaborator.uses, probes: elaborator.probes }
    }

    pub fn count_choices(db: &'db dyn Db, overrides: Overrides<'db>, statement: usize) -> Counted {
        let mut elaborator = Elaborator::new(db, Some(overrides), None);
        let count =
            elaborator.varied_values(overrides.scenario, statement, None).map_or(0, |values| values.len());
        elaborator.awaited_vary.map_or_else(|| Counted::Values(count, elaborator.findings()), Counted::After)
    }

    pub fn assemble(db: &'db dyn Db, overrides: Overrides<'db>, scenario: &Declaration) -> Assembly {
        let mut elaborator = Elaborator::new(db, Some(overrides), None);
        let top = elaborator.scenario(scenario).filter(|_| elaborator.given_up.is_none());
        let (params, mut diagnostics) = (elaborator.params(overrides), elaborator.findings());
        let probes: Vec<_> = elaborator.probes.iter().collect();
        diagnostics.extend(crate::probes::undeclared(db, scenario.unit.file(db), &probes));
        let (modules, gaps) = (elaborator.modules, elaborator.gaps);
        let design = top.map(|scenario| Design { modules, scenario, gaps, is_untimed: false });
        let varied = overrides.choices.len() + elaborator.case.len();
        Assembly { design, params: [elaborator.case, params].concat(), varied, diagnostics }
    }

    fn findings(&mut self) -> Vec<Diagnostic> {
        self.diagnostics.drain(..).chain(self.given_up.take()).collect()
    }

    fn is_alone(&self) -> bool {
        self.overrides.is_none()
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        if !self.reported.contains(&(diagnostic.code, diagnostic.span)) {
            self.keep(self.with_chain(diagnostic));
        }
    }

    fn keep(&mut self, diagnostic: Diagnostic) {
        if self.given_up.is_none() && self.reported.insert((diagnostic.code, diagnostic.span)) {
            self.diagnostics.push(diagnostic);
        }
    }

    fn with_chain(&self, diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.reached_through(self.chain.len(), |level| {
            let (name, module, span) = &self.chain[level];
            Label { span: *span, text: format!("instance `{name}` of `{module}`") }
        })
    }

    fn error(&mut self, code: Code, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::new(code, span, message));
    }

    /// Forgets what was reported after there were `count` diagnostics.
    fn retract(&mut self, count: usize) {
        for diagnostic in self.diagnostics.drain(count..) {
            self.reported.remove(&(diagnostic.code, diagnostic.span));
        }
    }

    /// Looks into another item. If only one item's mistakes are wanted, those of the other are not.
    fn elsewhere<T>(&mut self, unit: Unit, look: impl FnOnce(&mut Self) -> T) -> T {
        let (reported, used) = (self.diagnostics.len(), self.uses.len());
        let result = self.in_context(Stage::Script, look);
        if self.subject.is_some_and(|subject| subject != unit) {
            self.retract(reported);
            self.uses.truncate(used);
        }
        result
    }

    fn in_context<T>(&mut self, stage: Stage, elaborate: impl FnOnce(&mut Self) -> T) -> T {
        let doubts = self.context.doubts;
        let outer = std::mem::replace(&mut self.context, Context { stage, doubts, ..Context::default() });
        let result = pnc_net::deep(|| elaborate(self));
        let inner = std::mem::replace(&mut self.context, outer);
        self.context.recalls.extend(inner.recalls);
        result
    }

    /// Visits code that may never run. While an item is checked alone, a failed evaluation there is no
    /// mistake. A script reaches only code that ends up in the net.
    fn in_doubt<T>(&mut self, elaborate: impl FnOnce(&mut Self) -> T) -> T {
        let doubt = u32::from(self.is_alone());
        self.context.doubts += doubt;
        let result = elaborate(self);
        self.context.doubts -= doubt;
        result
    }

    /// Notes that an error has cost the script statements of any kind.
    fn lose_statements(&mut self) {
        self.gaps = Gaps { statement: true, init: true };
    }

    fn fresh_variable(&mut self) -> VarId {
        self.context.next_variable += 1;
        VarId(self.context.next_variable - 1)
    }

    /// The value of an expression that must be known at compile time. None if it is unknown or in error.
    fn constant(&mut self, expr: &Expr, what: &str) -> Option<Value> {
        if let Some(value) = expr.value() {
            return Some(value.clone());
        } else if !expr.is_closed() {
            self.needs_constant(not_constant(expr, what));
            return None;
        } else if expr.is_unknown() || self.given_up.is_some() {
            return None;
        }
        let fault = match Evaluator::constant(expr) {
            Ok(value) => return Some(value),
            Err(fault) => fault,
        };
        let inside = if expr.span().contains(fault.span()) { Span::NONE } else { fault.span() };
        let span =
            if inside == Span::NONE && fault.span() != Span::NONE { fault.span() } else { expr.span() };
        let error = |code| Diagnostic::new(code, span, fault.to_string()).label(inside, "it happens here");
        if fault.as_limit().is_some() {
            self.give_up(error(Code::Limit));
        } else if self.context.doubts == 0 {
            self.report(error(Code::Evaluation));
        }
        None
    }

    /// Has the loops around this point unrolled, or reports the error if there are none.
    fn needs_constant(&mut self, error: Diagnostic) {
        if self.context.unrollable > 0 {
            self.context.wants_unrolling = true;
        } else {
            self.report(error);
        }
    }
}

fn not_constant(expr: &Expr, what: &str) -> Diagnostic {
    Diagnostic::new(Code::NotConstant, expr.span(), format!("{what} must be known at compile time"))
        .label(expr.span(), "this depends on tokens or on a choice")
}
