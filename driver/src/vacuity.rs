//! Finds the passes that mean nothing: a premise that is never true, a transition that never fires, or runs
//! that a fault cuts short while nobody asks about it.
//!
//! These are asides. The work that the verdicts need anyway settles them, or a brief search once all
//! verdicts are out, or nothing does. So a note is always true, but a large net may lack one.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use itertools::Itertools;
use pnc_core::Control;
use pnc_net::{Expr, Fold, Loop, Narration, Net, Op, Property, PropertyKind, Type};
use pnc_portfolio::{Options, Outcome, Query};
use pnc_source::Span;

use crate::properties::{enabled, possibly};
use crate::report::{self, Run, Verdict};
use crate::tell::Teller;

/// In a net with more, only the transitions that a property names are watched.
const MOST_WATCHED: usize = 200;
/// To set up another search of a larger net would be a delay in itself.
const MOST_SEARCHED_AGAIN: usize = 2000;

#[derive(Default)]
pub(crate) struct Doubts {
    doubts: Vec<Doubt>,
    /// None if it is not to be searched again.
    net: Option<Arc<Net>>,
}

struct Doubt {
    /// What had better hold.
    hope: Expr,
    is_confirmed: OnceLock<bool>,
    subject: Subject,
}

enum Subject {
    Check {
        property: usize,
        note: String,
    },
    Transition(String),
    /// A note for every result.
    Runs(String),
}

/// Collects what a formula demands only under some condition.
struct Premises<'a> {
    teller: &'a Teller<'a>,
    /// Each hope, and what to say if it is in vain.
    found: Vec<(Expr, String)>,
}

impl Premises<'_> {
    /// `at_start` says that no temporal operator stands around the formula.
    fn visit(&mut self, formula: &Expr, around: &[Loop], at_start: bool) {
        let mut visit_all = |operands: &[Expr], around: &[Loop], at_start| {
            operands.iter().for_each(|operand| pnc_net::deep(|| self.visit(operand, around, at_start)))
        };
        match formula.op() {
            Op::Not | Op::And | Op::Or => visit_all(formula.args(), around, at_start),
            // The tokens that a quantifier around it went through may be gone by then.
            Op::Temporal(..) if !around.iter().any(reads_state) => visit_all(formula.args(), around, false),
            Op::If if formula.arg(2).is_true() => {
                visit_all(formula.args(), around, at_start);
                let told = format!("`{}`", self.teller.text(formula.arg(0)));
                let looks_ahead =
                    matches!(formula.arg(0).op(), Op::Temporal(..)) && !around.iter().any(reads_state);
                let needed =
                    if looks_ahead { needed_later(formula.arg(0)) } else { needed_for(formula.arg(0)) };
                let at_start = at_start && !looks_ahead;
                let finding = if at_start { "is false at the start" } else { "is never true" };
                self.add(around, needed, at_start, format!("{told} {finding}"));
            }
            Op::Fold(fold @ (Fold::All | Fold::Any), _) => {
                let (own, body) = formula.loops();
                let all = [around, &own].concat();
                visit_all(std::slice::from_ref(body), &all, at_start);
                if let Some(level) =
                    own.iter().rfind(|level| reads_state(level)).filter(|_| *fold == Fold::All)
                {
                    let when = if at_start { "at the start" } else { "in any state" };
                    let finding = format!(
                        "the `forall` over `{}` applies to nothing {when}",
                        self.teller.text(&level.source)
                    );
                    self.add(&all, Expr::truth(true), at_start, finding);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, around: &[Loop], condition: Expr, at_start: bool, finding: String) {
        let closed = match around {
            [] => condition,
            _ => Expr::fold(Fold::Any, around.to_vec(), condition, Type::Bool, Span::NONE),
        };
        // A condition on constants is there to switch a demand off.
        if closed.reads_state() && !closed.reads_runs() {
            self.found.push((if at_start { closed } else { possibly(closed) }, finding));
        }
    }
}

fn reads_state(level: &Loop) -> bool {
    level.source.reads_state() || level.filter.reads_state()
}

/// A condition that is true wherever the premise is, and if it can be, one of a state alone.
fn needed_for(premise: &Expr) -> Expr {
    match premise.op() {
        _ if !premise.reads_runs() => premise.clone(),
        Op::Fires(label) => premise.with(Op::Enabled(*label), premise.args().to_vec()),
        Op::And | Op::Or => Expr::logic(
            premise.op().clone(),
            premise.args().iter().map(|it| pnc_net::deep(|| needed_for(it))),
        ),
        _ => Expr::truth(true),
    }
}

/// A condition that is true at some time on a run that satisfies the premise.
fn needed_later(premise: &Expr) -> Expr {
    match (premise.op(), premise.args().last()) {
        (Op::Temporal(..), Some(goal)) => pnc_net::deep(|| needed_later(goal)),
        _ => needed_for(premise),
    }
}

fn of_check(teller: &Teller, formula: &Expr) -> Vec<(Expr, String)> {
    let mut premises = Premises { teller, found: Vec::new() };
    premises.visit(formula, &[], true);
    if formula.reads_runs() && !formula.reads_state() && !formula.contains(|op| matches!(op, Op::Fires(_))) {
        premises.found.push((Expr::truth(false), "it depends on no place or transition".into()));
    }
    premises.found
}

impl Doubts {
    pub fn about(net: &Arc<Net>, teller: &Teller, properties: &[Property]) -> Doubts {
        let (mut doubts, mut named) = (Vec::new(), Vec::new());
        let mut doubt = |hope, subject| doubts.push(Doubt { hope, is_confirmed: OnceLock::new(), subject });
        let written = properties.iter().enumerate().filter(|(_, property)| {
            property.kind == PropertyKind::Check && property.origin.span != Span::NONE
        });
        for (number, property) in written.clone().take(MOST_WATCHED) {
            let found = Some(of_check(teller, &property.formula)).filter(|found| found.len() <= MOST_WATCHED);
            for (hope, finding) in found.unwrap_or_default() {
                let note = format!("{finding}, so this pass may mean nothing");
                doubt(hope, Subject::Check { property: number, note });
            }
            property.formula.visit(&mut |part| {
                named.extend(if let Op::Fires(label) = part.op() { Some(*label) } else { None })
            });
        }
        // A part that is dead in one joint transition may be alive in another, so each part is watched.
        let roles = net.transitions.iter().flat_map(|transition| &transition.roles);
        let parts =
            roles.map(|role| role.label).filter(|&label| net.is_declared_label(label)).unique().collect_vec();
        let all = Some(parts).filter(|parts| parts.len() <= MOST_WATCHED && written.clone().next().is_some());
        let watched =
            all.into_iter().flatten().chain(named).chain(net.fairness.iter().map(|fair| fair.label));
        // Over cells, one may be outrun or outranked by another that the continuous law does not enable.
        let is_sure = net.approximation.is_none()
            || net.priority_levels().len() <= 1 && net.reading() == pnc_net::Reading::Untimed;
        for label in watched.unique().take(2 * MOST_WATCHED).filter(|_| is_sure) {
            // One that is enabled may never get the time to fire.
            let is_timed = net.reading() == pnc_net::Reading::Timed;
            let acts = if is_timed { Expr::logic(Op::Fires(label), []) } else { enabled(label) };
            doubt(possibly(acts), Subject::Transition(net.label_name(label)));
        }
        let contracts = net.narration.iter().flat_map(|it| &it.checks);
        let contracts = contracts.filter(|it| it.origin.name == Narration::CONTRACTS).cloned();
        let ends_of_runs = contracts.chain(net.may_fault().then(Property::in_range));
        for check in ends_of_runs.filter(|_| !properties.is_empty() && net.approximation.is_none()) {
            let name = &check.origin.name;
            if properties.iter().all(|asked| asked.origin.name != *name) {
                let note = format!("`{name}` fails, so this may cover only the runs up to that");
                doubt(check.formula, Subject::Runs(note));
            }
        }
        let is_small = !doubts.is_empty() && net.transitions.len() <= MOST_SEARCHED_AGAIN;
        Doubts { doubts, net: is_small.then(|| net.clone()) }
    }

    /// Without those that a run has been told of.
    pub fn unless_noted(mut self, run: &Run) -> Doubts {
        self.doubts.retain(|doubt| match &doubt.subject {
            Subject::Check { property, note } => !run.results[*property].notes.contains(note),
            Subject::Transition(name) => !run.dead_transitions.contains(name),
            Subject::Runs(note) => run.results.iter().all(|result| !result.notes.contains(note)),
        });
        self
    }

    pub fn queries(&self) -> impl Iterator<Item = Query> {
        self.doubts.iter().map(|doubt| Query::Aside(doubt.hope.clone()))
    }

    pub fn hear(&self, position: usize, outcome: &Outcome) {
        if let pnc_portfolio::Verdict::Truth(truth) = outcome.verdict {
            self.doubts[position].is_confirmed.get_or_init(|| !truth);
        }
    }

    /// Spends a moment on the doubts about passes that the verdicts have left open.
    pub fn pursue(&self, results: &[report::Outcome], options: Options, control: &Control) {
        let holds = |result: &report::Outcome| result.verdict == Some(Verdict::Holds);
        let matters = |doubt: &Doubt| match doubt.subject {
            Subject::Check { property, .. } => holds(&results[property]),
            Subject::Transition(_) => results.iter().any(holds),
            Subject::Runs(_) => true,
        };
        let open =
            self.doubts.iter().positions(|it| it.is_confirmed.get().is_none() && matters(it)).collect_vec();
        let Some(net) = self.net.as_ref().filter(|_| !open.is_empty()) else { return };
        let of_a_pass = open.iter().any(|&at| !matches!(self.doubts[at].subject, Subject::Transition(_)));
        let slowest =
            Duration::from_secs_f64(results.iter().map(|result| result.seconds).fold(0.0, f64::max));
        let moment = Duration::from_millis(if of_a_pass { 200 } else { 20 }) + slowest / 10;
        let queries = open.iter().map(|&at| Query::Formula(self.doubts[at].hope.clone())).collect_vec();
        let options = Options { traces: false, shortest: false, ..options };
        let hear = |position: usize, outcome: Outcome| self.hear(open[position], &outcome);
        pnc_portfolio::decide(net, &queries, options, &control.for_at_most(moment), &hear);
    }

    pub fn note(&self, run: &mut Run) {
        let is_confirmed = |doubt: &&Doubt| doubt.is_confirmed.get() == Some(&true);
        // An unrolled loop repeats a premise, which is in vain only if it is in every round.
        let of_checks = self.doubts.iter().filter_map(|doubt| match &doubt.subject {
            Subject::Check { property, note } => Some(((*property, note), doubt)),
            Subject::Transition(_) | Subject::Runs(_) => None,
        });
        let rounds = of_checks.clone().into_group_map();
        for key @ (property, note) in of_checks.map(|(key, _)| key).unique() {
            let result = &mut run.results[property];
            if result.verdict == Some(Verdict::Holds) && rounds[&key].iter().all(is_confirmed) {
                result.notes.push(note.clone());
            }
        }
        for doubt in self.doubts.iter().filter(is_confirmed) {
            match &doubt.subject {
                Subject::Transition(name) => run.dead_transitions.push(name.clone()),
                Subject::Runs(note) => run.results.iter_mut().for_each(|it| it.notes.push(note.clone())),
                Subject::Check { .. } => {}
            }
        }
    }
}
