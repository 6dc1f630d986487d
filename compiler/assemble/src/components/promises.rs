//! Warns of a link whose contracts do not fit together, whether or not a run comes to show it.
//!
//! Only clauses about nothing but the arguments and the result are compared, for all their values.

use itertools::Itertools;
use pnc_net::{Evaluator, Frame, LabelId, Type, Value};
use pnc_source::{Code, Diagnostic, Span};
use rustc_hash::FxHashSet;

use super::{Assembled, Clause, Local, Role, Routine};
use crate::tree::{Problems, Tree};

const MOST_VALUES: u64 = 100_000;

/// One end of a link.
struct Party<'a> {
    name: String,
    routine: &'a Routine,
    /// The parameters, and then the result.
    passed: Vec<&'a Local>,
}

pub(super) fn compare(Assembled { tree, links, .. }: &Assembled, problems: &mut Problems) {
    let mut compared = FxHashSet::default();
    for (&service, &(provider, span)) in links.providers.iter().filter(|_| !tree.is_test()) {
        let Some((caller, provider)) =
            Party::of(tree, service).zip(provider.and_then(|it| Party::of(tree, it)))
        else {
            continue;
        };
        if compared.insert([caller.routine, provider.routine].map(std::ptr::from_ref))
            && let Some(warning) = mismatch(&caller, &provider, span)
        {
            problems.report(
                tree,
                tree.instances[tree.transitions[service.index()].0.index()].origin.instance,
                span,
                || warning,
            );
        }
    }
}

impl<'a> Party<'a> {
    fn of(tree: &Tree<'a>, label: LabelId) -> Option<Party<'a>> {
        let own = tree.transitions[label.index()].1;
        let routine = own.routine.as_deref()?;
        Some(Party {
            name: tree.label_name(label),
            routine,
            passed: routine.locals[..own.parameters].iter().chain(&routine.result).collect(),
        })
    }

    /// None if the clause looks at more than these values, or faults.
    fn holds(&self, clause: &Clause, values: &[Value]) -> Option<bool> {
        let (condition, mut frame) = (&clause.condition, Frame::default());
        self.passed.iter().zip(values).for_each(|(local, value)| frame.set(local.id, value.clone()));
        let is_closed =
            !condition.reads_state() && condition.variables().iter().all(|&id| frame.get(id).is_some());
        is_closed.then(|| Evaluator::pure().holds(condition, &mut frame).ok())?
    }

    fn allows(&self, clauses: &[Clause], values: &[Value]) -> bool {
        clauses.iter().all(|clause| self.holds(clause, values) == Some(true))
    }

    fn forbids(&self, clauses: &[Clause], values: &[Value]) -> Option<Span> {
        clauses.iter().find(|clause| self.holds(clause, values) == Some(false)).map(|clause| clause.span)
    }
}

fn mismatch(caller: &Party, provider: &Party, link: Span) -> Option<Diagnostic> {
    let (ours, theirs) = (caller.routine, provider.routine);
    let all = Type::tuple(caller.passed.iter().map(|local| local.ty.clone()).collect());
    all.size().filter(|&size| size <= MOST_VALUES && ours.pre.len() + ours.post.len() > 0)?;
    let warning = |message: String, clause: Span, values: &[Value]| {
        let shown = caller
            .passed
            .iter()
            .zip(values)
            .map(|(local, value)| format!("{} = {}", local.name, local.ty.show(value)));
        Diagnostic::new(Code::Promise, link, message)
            .label(clause, format!("this is false for {}", shown.format(", ")))
    };
    all.values().find_map(|values| {
        let values = Some(values.items()).filter(|values| caller.allows(&ours.pre, values))?;
        // A caller that states no precondition is judged by the calls that it really makes.
        if let Some(clause) = provider.forbids(&theirs.pre, values).filter(|_| !ours.pre.is_empty()) {
            let arguments = &values[..values.len() - usize::from(ours.result.is_some())];
            return Some(warning(
                format!("`{}` allows more than `{}` accepts", caller.name, provider.name),
                clause,
                arguments,
            ));
        }
        let is_promised = theirs.role != Role::Receives
            && provider.allows(&theirs.pre, values)
            && provider.allows(&theirs.post, values);
        let clause = caller.forbids(&ours.post, values).filter(|_| is_promised)?;
        Some(warning(
            format!("`{}` assumes more than `{}` promises", caller.name, provider.name),
            clause,
            values,
        ))
    })
}
