//! The properties of a net as claims in the logics that a format has.

mod formula;
mod notation;
mod translate;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_ground::{ActionId, CellId, Circuit, Lit, Node, Unfolding};
use pnc_net::{Actor, Expr, Property, PropertyKind, deep};
use pnc_source::Span;

pub use self::formula::Formula;
pub use self::notation::{Notation, Side, infix};
pub use self::translate::Translated;
use self::translate::Translator;
use crate::job::Job;
use crate::names::Names;

/// Of a formula that is written out as a tree.
const MOST_SYMBOLS: u64 = 10_000_000;

/// What a format can say. All of them have LTL.
#[derive(Clone, Copy)]
pub struct Logics {
    pub ctl: bool,
    pub ctl_star: bool,
    pub bounds: bool,
    /// Whether LTL can speak of the step that is taken.
    pub steps: bool,
    /// Whether LTL can be confined to the fair runs of this net.
    pub fairness: bool,
    pub largest: i64,
}

pub enum Statement {
    /// A state formula. `next` is right whether or not a deadlock has a successor.
    Ctl(Formula),
    /// The same, but not in CTL.
    CtlStar(Formula),
    /// About all runs, or if it says so, all fair ones. A deadlock repeats for ever.
    Ltl { formula: Formula, if_fair: bool },
    /// The highest number of tokens in these cells together.
    Bound(Vec<CellId>),
}

pub struct Claim {
    pub name: String,
    /// What its answer means for the property that it comes from.
    pub meaning: String,
    pub statement: Statement,
    pub span: Span,
}

pub struct Claims {
    pub all: Vec<Claim>,
    pub circuit: Circuit,
}

/// A binding that runs must be fair to.
pub struct Fair {
    /// Its cases.
    pub actions: Vec<ActionId>,
    pub strong: bool,
}

pub fn fair_bindings(job: &Job, unfolding: &Unfolding) -> Vec<Fair> {
    let net = &unfolding.net;
    let mut all: IndexMap<_, Fair> = IndexMap::new();
    let fair = net.transition_ids().filter(|&id| net.fairness_to(net.transition(id)).is_some());
    for action in
        fair.flat_map(|id| unfolding.actions_of(id)).filter(|&it| !unfolding.ground.action(it).faults)
    {
        for mut duty in unfolding.firing(action).duties(net) {
            if let Actor::Transition(id) = &mut duty.actor {
                *id = job.source_of(*id);
            }
            let strong = duty.is_strong;
            all.entry(duty).or_insert(Fair { actions: Vec::new(), strong }).actions.push(action);
        }
    }
    all.into_values().collect()
}

/// For each priority, whether an action of a higher one is allowed.
pub fn outranked(unfolding: &Unfolding, circuit: &mut Circuit) -> IndexMap<i64, Lit> {
    let mut levels =
        unfolding.ground.actions().map(|(_, action)| action).into_group_map_by(|action| action.priority);
    let (mut all, mut higher) = (IndexMap::new(), Vec::new());
    for priority in unfolding.ground.priority_levels() {
        let above = circuit.allows_any(higher.into_iter());
        let outranked = circuit.or(all.last().map(|(_, before)| *before).into_iter().chain([above]));
        all.insert(priority, outranked);
        higher = levels.remove(&priority).unwrap_or_default();
    }
    all
}

impl Fair {
    pub fn enabled(
        &self,
        unfolding: &Unfolding,
        outranked: &IndexMap<i64, Lit>,
        circuit: &mut Circuit,
    ) -> Lit {
        let allowed = circuit.allows_any(self.actions.iter().map(|&action| unfolding.ground.action(action)));
        circuit.and([allowed, !outranked[&unfolding.ground.action(self.actions[0]).priority]])
    }
}

impl Claims {
    pub fn of(job: &Job, unfolding: &Unfolding, logics: Logics) -> Claims {
        Claims::through(job, job.properties, unfolding, logics, |formula| Ok(formula.clone()))
    }

    /// `restated` turns a property into one about the unfolded net. Those that fail are reported.
    pub fn through<'p>(
        job: &Job,
        properties: impl IntoIterator<Item = &'p Property>,
        unfolding: &Unfolding,
        logics: Logics,
        restated: impl Fn(&Expr) -> Translated<Expr>,
    ) -> Claims {
        let has_fairness = !job.net.fairness.is_empty();
        let mut drafter =
            Drafter { translator: Translator::new(unfolding), logics, has_fairness, sizes: Vec::new() };
        let mut all = Vec::new();
        for property in properties {
            let name = job.net.path(&property.origin);
            let statements = (restated(&property.formula).map_err(Stop::beyond))
                .and_then(|formula| pnc_temporal::connected(&unfolding.net, &formula))
                .and_then(|formula| drafter.statements(property, &formula).map_err(Stop::beyond));
            match statements {
                Ok(statements) => all.extend(named(job, property, &name, statements)),
                Err(why) => {
                    let kind = if property.kind == PropertyKind::Measure { "measure" } else { "check" };
                    let refusal = job.refusal(property.origin.span, format_args!("{kind} `{name}`"), why);
                    job.report(refusal.help("`--skip NAME` leaves it out, and `--no-checks` leaves out all"));
                }
            }
        }
        // Some of them end up in the names of files, where case may not count.
        let mut names = Names::new(|_| false);
        for claim in &mut all {
            let name = crate::names::identifier(&claim.name);
            let free = names.claim(&name.to_ascii_lowercase());
            claim.name = name.clone() + &free[name.len()..];
        }
        Claims { all, circuit: drafter.translator.circuit }
    }

    /// A bound of no cells is written as that of a place which is never marked.
    pub fn fill_bounds(&mut self, mut empty_place: impl FnMut() -> CellId) {
        for claim in &mut self.all {
            if let Statement::Bound(cells) = &mut claim.statement
                && cells.is_empty()
            {
                cells.push(empty_place());
            }
        }
    }
}

/// Each statement comes with whether its answer is the opposite of the property's.
fn named(job: &Job, property: &Property, name: &str, statements: Vec<(Statement, bool)>) -> Vec<Claim> {
    let (count, span) = (statements.len(), property.origin.span);
    let claim = |(number, (statement, is_opposite)): (usize, (Statement, bool))| {
        let (own, subject) = match count {
            1 => (name.to_string(), name.to_string()),
            _ => (format!("{name}_{}", number + 1), format!("part {} of {count} of {name}", number + 1)),
        };
        match is_opposite {
            true => Claim {
                name: format!("not_{own}"),
                meaning: format!("{subject} holds if this fails"),
                statement,
                span,
            },
            false => Claim { name: own, meaning: subject, statement, span },
        }
    };
    if statements.iter().any(|(_, is_opposite)| *is_opposite) {
        let message = format!(
            "LTL speaks of all runs, so what `{name}` says of some run is written as its opposite: \
             that holds if the claim with `not_` in its name fails"
        );
        job.warn(span, message);
    }
    statements.into_iter().enumerate().map(claim).collect()
}

struct Drafter<'a> {
    translator: Translator<'a>,
    logics: Logics,
    has_fairness: bool,
    /// For each node of the circuit, its symbols as a tree; or none if it has a number that is too large.
    sizes: Vec<Option<u64>>,
}

impl Drafter<'_> {
    fn statements(&mut self, property: &Property, formula: &Expr) -> Translated<Vec<(Statement, bool)>> {
        match property.kind {
            PropertyKind::Measure if !self.logics.bounds => Err("it has no measures"),
            PropertyKind::Measure => Ok(vec![(Statement::Bound(self.translator.bound(formula)?), false)]),
            PropertyKind::Check | PropertyKind::BuiltIn => {
                let formula = self.translator.formula(formula)?;
                if property.kind == PropertyKind::BuiltIn && formula.constant() == Some(true) {
                    return Ok(Vec::new());
                }
                match self.size(&formula) {
                    None => Err("it has a number that the other tool would read as another"),
                    Some(MOST_SYMBOLS..) => Err("written out, it has more than 10 million symbols"),
                    Some(_) => self.check(&formula),
                }
            }
        }
    }

    /// The check holds if all the statements do.
    fn check(&mut self, formula: &Formula) -> Translated<Vec<(Statement, bool)>> {
        let (logics, circuit) = (self.logics, &mut self.translator.circuit);
        let if_fair = self.has_fairness && formula.depends_on_fairness(true);
        if if_fair && !logics.fairness {
            return Err("its verdict depends on fairness, which cannot be stated there for this net");
        } else if !logics.steps && formula.contains(&|part| matches!(part, Formula::Fires(_))) {
            return Err("formulas there speak of markings only, and it uses `fires`");
        }
        let opposite = || (!formula.clone()).linear().filter(|_| !formula.is_about_a_run());
        let statement = if let Some(ctl) = formula.branching(true).filter(|_| logics.ctl && !if_fair) {
            (Statement::Ctl(ctl.with_last_states(circuit)), false)
        } else if let Some(formula) = formula.linear() {
            (Statement::Ltl { formula, if_fair }, false)
        } else if logics.ctl_star && !if_fair {
            (Statement::CtlStar(formula.clone().on_runs(true).with_last_states(circuit)), false)
        } else if let Some(formula) = opposite() {
            (Statement::Ltl { formula, if_fair }, true)
        } else if let Formula::Junction(true, parts) = formula {
            return parts.iter().map(|part| deep(|| self.check(part))).flatten_ok().collect();
        } else if logics.ctl && if_fair {
            return Err("its verdict depends on fairness, which can be stated there for LTL only");
        } else if logics.ctl {
            return Err("it is neither in CTL nor in LTL");
        } else {
            return Err("it nests `possibly`, `some` or `every` in a way that LTL cannot");
        };
        Ok(vec![statement])
    }

    fn size(&mut self, formula: &Formula) -> Option<u64> {
        let circuit = &self.translator.circuit;
        for node in pnc_ground::NodeId::up_to(circuit.node_count()).skip(self.sizes.len()) {
            self.sizes.push(match &circuit[node] {
                Node::AtMost(sum, bound) => {
                    let mut numbers = sum.iter().map(|(_, times)| times).chain([bound]);
                    numbers.all(|number| number.abs() < self.logics.largest).then_some(sum.len() as u64)
                }
                Node::And(parts) => parts.iter().try_fold(1, |size: u64, part| {
                    Some(size.saturating_add(self.sizes[part.node().index()]?))
                }),
                Node::Deadlock => Some(1),
            });
        }
        match formula {
            Formula::State(condition) => self.sizes[condition.node().index()],
            _ => formula
                .parts()
                .iter()
                .try_fold(1, |size: u64, part| Some(size.saturating_add(deep(|| self.size(part))?))),
        }
    }
}
