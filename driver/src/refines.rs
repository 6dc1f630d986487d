//! Whether a detailed module may stand in for an abstract one, or a fine function for a coarse one.
//!
//! Modules are compared by the subset construction: each state of the detailed one is paired with all
//! those that the abstract one can be in after the same visible steps. The test for deadlocks is that of
//! stable failures (Roscoe, "The Theory and Practice of Concurrency", 1997).

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pnc_analysis::{Database, File, Offer, Settings};
use pnc_core::{Control, Stop};
use pnc_net::{Evaluator, Firing, Function, InstanceId, Name, Net, Timing};
use pnc_source::{Code, Diagnostic, Sources};

use crate::explored::{Explored, Turn, way_to};
use crate::load::{unexplained_gap, usage_error};
use crate::report::{Explanation, Outcome};
use crate::tell::Teller;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub detailed: String,
    pub abstracted: String,
    /// Whether the detailed one must also offer as much.
    pub deadlocks: bool,
}

/// A visible step as it is written, or none for a hidden one.
type Action = Option<Rc<str>>;

/// The turns of the detailed module, and what is wrong after them.
type Difference = (Vec<Turn>, Explanation);

/// The two sides of a comparison, the detailed one first.
pub(crate) struct Pair {
    pub title: String,
    deadlocks: bool,
    sides: Sides,
}

enum Sides {
    Modules(Box<[Net; 2]>),
    Functions([Arc<Function>; 2]),
}

impl Pair {
    pub fn of(
        db: &Database,
        file: File,
        settings: &Settings,
        comparison: &Comparison,
    ) -> Result<Pair, Vec<Diagnostic>> {
        let offered = |written: &str, interface: Option<&[Name]>| match pnc_analysis::offered(
            db, file, settings, written, interface,
        ) {
            (Some(offer), found) if !found.iter().any(Diagnostic::is_error) => Ok(offer),
            (_, found) => Err([found, vec![usage_error(format!("`{written}` cannot be compared"))]].concat()),
        };
        let abstracted = offered(&comparison.abstracted, None)?;
        let interface = if let Offer::Module(_, names) = &abstracted { Some(&names[..]) } else { None };
        let sides = match (offered(&comparison.detailed, interface)?, abstracted) {
            (Offer::Module(detailed, _), Offer::Module(abstracted, _)) => {
                Sides::Modules(Box::new([flat(&detailed)?, flat(&abstracted)?]))
            }
            (Offer::Function(_), Offer::Function(_)) if comparison.deadlocks => {
                return Err(vec![usage_error("a function has no deadlocks".into())]);
            }
            (Offer::Function(fine), Offer::Function(coarse)) => Sides::Functions([fine, coarse]),
            _ => return Err(vec![usage_error("a module cannot be compared with a function".into())]),
        };
        let mismatch = match &sides {
            Sides::Modules(nets) => mismatch(nets),
            Sides::Functions([fine, coarse]) => crate::samplings::mismatch(fine, coarse),
        };
        let title = format!("{} refines {}", comparison.detailed, comparison.abstracted);
        mismatch.map_or(Ok(Pair { title, deadlocks: comparison.deadlocks, sides }), |error| Err(vec![error]))
    }

    /// Those of its outcomes, in order.
    fn names(&self) -> &'static [&'static str] {
        match self.sides {
            Sides::Modules(_) if self.deadlocks => &["traces", "deadlocks"],
            Sides::Modules(_) => &["traces"],
            Sides::Functions(_) => &["samples"],
        }
    }

    /// What stands for the outcomes until they are decided.
    pub fn undecided(&self, reason: &str) -> Vec<Outcome> {
        self.names().iter().map(|name| Outcome::of_search(name, Err(Stop::beyond(reason)))).collect()
    }

    pub fn compare(&self, sources: &Sources, control: &Control) -> Vec<Outcome> {
        let start = std::time::Instant::now();
        let outcomes = match &self.sides {
            Sides::Modules(nets) => modules(sources, nets, self, control),
            Sides::Functions([fine, coarse]) => {
                vec![Outcome::of_search(self.names()[0], crate::samplings::compare(fine, coarse, control))]
            }
        };
        outcomes
            .into_iter()
            .map(|outcome| Outcome { seconds: start.elapsed().as_secs_f64(), ..outcome })
            .collect()
    }
}

fn flat(design: &pnc_assemble::Design) -> Result<Net, Vec<Diagnostic>> {
    let (net, mut found) = pnc_assemble::flatten(design);
    found.retain(Diagnostic::is_error);
    let ranked = net.transitions.iter().find(|transition| transition.priority != 0);
    found.extend(ranked.map(|it| {
        Diagnostic::new(
            Code::Interface,
            it.origin.span,
            "modules with priorities cannot be compared, as what fires depends on their context",
        )
    }));
    let timed = net.transitions.iter().find(|transition| transition.timing != Timing::Free);
    found.extend(timed.map(|it| {
        let message = "modules with delays, rates, weights or decisions cannot be compared";
        Diagnostic::new(Code::Interface, it.origin.span, message)
    }));
    found.extend(design.first_gap().map(unexplained_gap));
    if found.is_empty() { Ok(net) } else { Err(found) }
}

fn is_visible(net: &Net, label: pnc_net::LabelId) -> bool {
    net.is_declared_label(label) && net.label(label).origin.instance == InstanceId(0)
}

fn action(net: &Net, firing: &Firing) -> Action {
    let role = net.transition(firing.transition).roles.iter().find(|role| is_visible(net, role.label))?;
    let mut frame = firing.frame(net);
    let shown = |argument: &pnc_net::Expr| {
        Evaluator::pure().value(argument, &mut frame).map_or("_".into(), |value| argument.ty().show(&value))
    };
    let (name, arguments) = (net.label_name(role.label), role.arguments.iter().map(shown).join(", "));
    Some(if arguments.is_empty() { name.into() } else { format!("{name}({arguments})").into() })
}

fn mismatch(nets: &[Net; 2]) -> Option<Diagnostic> {
    if let Some(net) = nets.iter().find(|net| net.approximation.is_some()) {
        let message =
            format!("`{}` computes with cells, so it may have runs that its law has not", net.name());
        return Some(Diagnostic::new(Code::Cells, net.instances[0].origin.span, message));
    }
    let [ours, theirs] = nets.each_ref().map(|net| {
        pnc_net::LabelId::up_to(net.labels.len())
            .filter(|&it| is_visible(net, it))
            .map(|it| net.label(it))
            .collect_vec()
    });
    let (own, other) = ours
        .iter()
        .cartesian_product(&theirs)
        .find(|(a, b)| a.origin.name == b.origin.name && a.parameters != b.parameters)?;
    let error = Diagnostic::new(
        Code::Interface,
        own.origin.span,
        format!("the two `{}` have parameters of different types", own.origin.name),
    );
    Some(error.label(other.origin.span, "the other one"))
}

fn modules(sources: &Sources, nets: &[Net; 2], pair: &Pair, control: &Control) -> Vec<Outcome> {
    let [detailed, abstracted] = nets.each_ref().map(|net| {
        let mut explored = Explored::new(net, control, move |firing| action(net, firing));
        explored.ends_at_breach = true;
        explored
    });
    let mut product = Product { detailed, abstracted, sets: IndexSet::new(), successors: HashMap::new() };
    let mut refusal = None;
    let ended = product.search(pair.deadlocks.then_some(&mut refusal));
    // A search that ended early has not seen every deadlock.
    let refusal = match (&ended, refusal) {
        (_, Some(refusal)) => Ok(Some(refusal)),
        (Ok(None), None) => Ok(None),
        (Ok(Some(_)), None) => Err(Stop::beyond("the traces differ already")),
        (Err(stop), None) => Err(stop.clone()),
    };
    let outcome = |(name, found): (&str, Result<Option<Difference>, Stop>)| {
        let trace = |turns: &[Turn]| Teller { net: &nets[0], sources }.trace(&product.detailed.trace(turns));
        let (trace, found) = (
            found.as_ref().ok().and_then(|it| Some(trace(&it.as_ref()?.0))),
            found.map(|it| it.map(|(_, why)| why)),
        );
        Outcome { trace, ..Outcome::of_search(name, found) }
    };
    pair.names().iter().copied().zip([ended, refusal]).map(outcome).collect()
}

struct Product<'a> {
    detailed: Explored<'a, Action>,
    abstracted: Explored<'a, Action>,
    /// Sets of the abstract module's states, each closed under hidden steps.
    sets: IndexSet<Vec<usize>>,
    successors: HashMap<(usize, Rc<str>), usize>,
}

impl Product<'_> {
    /// Gives a step that the abstract module cannot follow, and notes the first `refusal` on the way.
    fn search(&mut self, mut refusal: Option<&mut Option<Difference>>) -> Result<Option<Difference>, Stop> {
        let (mut pairs, mut next) = (IndexMap::from([((0, self.closed(vec![0])?), None)]), 0);
        let name = self.abstracted.net.name().clone();
        while let Some((&(state, set), _)) = pairs.get_index(next) {
            let edges = self.detailed.edges(state)?;
            if let Some(refusal @ None) = refusal.as_deref_mut()
                && let Some(offers) =
                    edges.iter().map(|edge| edge.label.clone()).collect::<Option<BTreeSet<_>>>()
                && let Some(missing) = self.offers_more(set, &offers)?
            {
                let part = self.detailed.net.name().to_string();
                *refusal = Some((
                    way_to(next, |node| pairs[node]),
                    Explanation::new(part, format!("can refuse {missing}, where `{name}` goes on")),
                ));
            }
            for edge in edges.iter() {
                let after = edge.label.as_ref().map_or(Ok(set), |action| self.after(set, action))?;
                let is_followed = if edge.to.is_some() {
                    !self.sets[after].is_empty()
                } else {
                    self.faults(set, &edge.label)?
                };
                if !is_followed {
                    let part = edge.label.as_deref().unwrap_or(self.detailed.net.name()).to_owned();
                    let wrong = if edge.to.is_some() {
                        format!("is a step that `{name}` cannot take here")
                    } else {
                        format!("faults, and `{name}` does not")
                    };
                    return Ok(Some((
                        [way_to(next, |node| pairs[node]), vec![edge.turn]].concat(),
                        Explanation::new(part, wrong),
                    )));
                }
                edge.to
                    .into_iter()
                    .for_each(|to| _ = pairs.entry((to, after)).or_insert(Some((next, edge.turn))));
            }
            next += 1;
        }
        Ok(None)
    }

    fn closed(&mut self, states: Vec<usize>) -> Result<usize, Stop> {
        let (mut found, mut next) = (IndexSet::<usize>::from_iter(states), 0);
        while let Some(&state) = found.get_index(next) {
            found.extend(
                self.abstracted
                    .edges(state)?
                    .iter()
                    .filter(|edge| edge.label.is_none())
                    .filter_map(|edge| edge.to),
            );
            next += 1;
        }
        Ok(self.sets.insert_full(found.into_iter().sorted().collect()).0)
    }

    fn edges(&mut self, set: usize) -> Result<Vec<Rc<[crate::explored::Edge<Action>]>>, Stop> {
        self.sets[set].iter().map(|&state| self.abstracted.edges(state)).collect()
    }

    fn after(&mut self, set: usize, action: &Rc<str>) -> Result<usize, Stop> {
        if let Some(&known) = self.successors.get(&(set, action.clone())) {
            return Ok(known);
        }
        let edges = self.edges(set)?;
        let targets = edges
            .iter()
            .flat_map(|it| it.iter())
            .filter(|edge| edge.label.as_ref() == Some(action))
            .filter_map(|edge| edge.to);
        let after = self.closed(targets.collect())?;
        self.successors.insert((set, action.clone()), after);
        Ok(after)
    }

    fn faults(&mut self, set: usize, action: &Action) -> Result<bool, Stop> {
        Ok(self
            .edges(set)?
            .iter()
            .flat_map(|it| it.iter())
            .any(|edge| edge.to.is_none() && edge.label == *action))
    }

    /// What a context could offer to stop the detailed module, if that would never stop the abstract one.
    fn offers_more(&mut self, set: usize, offers: &BTreeSet<Rc<str>>) -> Result<Option<String>, Stop> {
        let mut missing = BTreeSet::new();
        for edges in self.edges(set)? {
            let Some(own) = edges.iter().map(|edge| edge.label.clone()).collect::<Option<BTreeSet<_>>>()
            else {
                continue;
            };
            let Some(extra) = own.difference(offers).next() else { return Ok(None) };
            missing.insert(format!("`{extra}`"));
        }
        Ok(Some(if missing.is_empty() {
            "to go on by itself".into()
        } else {
            pnc_source::abridged(missing.into_iter())
        }))
    }
}
