//! Decides whether some run of a timed net satisfies a formula.
//!
//! The formula becomes an automaton, and the states from which it accepts a run are found backwards, in its
//! product with the classes. A `some` inside it is such a set of states, which is found first.

use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pnc_core::{Finding, Jagged, Stop, Task};
use pnc_net::{Expr, Witness};
use pnc_temporal::{Atom, Automaton, Edge, FormulaId, Formulas};
use rustc_hash::FxBuildHasher;

use crate::classes::Classes;
use crate::cycles::{self, Cycles};
use crate::federation::Federation;
use crate::formula::Translation;
use crate::graph::ClassGraph;
use crate::lasso;
use crate::markings::Markings;
use crate::observers::Progress;
use crate::product::{Gate, Link, Product, Reach};
use crate::zone::Zone;

/// What is wanted of a search for a run.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub fair: bool,
    pub witness: bool,
}

/// Time must be unable to stop, unless the formula `is_about_reaching`.
pub(crate) fn some_run(
    markings: &mut Markings,
    progress: &Rc<Progress>,
    formula: &Expr,
    wanted: Wanted,
    task: &Task,
) -> Result<(Finding, Option<Witness>), Stop> {
    let (mut translation, mut formulas) =
        (Translation::new(markings.net.labels.len(), progress.clone()), Formulas::default());
    let formula = formulas.read(&translation.of_run(formula, false)?, &|_| None)?;
    let observers = std::mem::take(&mut translation.observers);
    let (watches, is_fair) = (observers.len(), wanted.fair && !markings.net.fairness.is_empty());
    let graph = ClassGraph::new(Classes::new(markings, observers, task), watches)?;
    let (class, zone) = graph.start.clone();
    let mut runs =
        Runs { graph, translation: &translation, formulas: &formulas, is_fair, has_faulted: false };
    let accepted = runs.accepted(formula, IndexMap::from_iter([(class, zone.clone())]))?;
    let truth = accepted.at(class).covers(&zone);
    if runs.has_faulted {
        return Ok((Finding::Undefined, None));
    } else if !truth || !wanted.witness {
        return Ok((Finding::Truth(truth), None));
    }
    let mut witness = lasso::of(&mut runs.graph, &formulas, &accepted)?;
    witness.remarks = witness.remarks.into_iter().filter_map(|remark| translation.restore(remark)).collect();
    Ok((Finding::Truth(true), Some(witness)))
}

/// The classes in which a formula is asked, each with the states that matter.
type Starts = IndexMap<usize, Zone, FxBuildHasher>;

/// The states from which a run satisfies a formula, and what it takes to find that run.
pub(crate) struct Accepted {
    pub automaton: Automaton,
    /// Their positions are the first nodes.
    pub starts: IndexSet<usize, FxBuildHasher>,
    pub product: Product,
    /// The nodes and gates after which any run will do.
    pub exits: Vec<(usize, Rc<Gate>)>,
    pub cycles: Vec<Cycles>,
    /// Of the exits and the cycles.
    pub reach: Reach,
    pub inner: IndexMap<FormulaId, Accepted>,
}

impl Accepted {
    fn at(&self, class: usize) -> &Federation {
        &self.reach.states[self.starts.get_index_of(&class).expect("it was asked there")]
    }
}

/// An edge of the automaton that fits the marking of a node.
struct Choice {
    node: usize,
    edge: Edge,
    /// Each way that fits too, with the node that it leads to. None for an exit.
    onward: Option<Vec<(usize, usize)>>,
}

struct Runs<'a, 'n> {
    graph: ClassGraph<'a, 'n>,
    translation: &'a Translation,
    formulas: &'a Formulas,
    is_fair: bool,
    has_faulted: bool,
}

impl Runs<'_, '_> {
    fn accepted(&mut self, formula: FormulaId, starts: Starts) -> Result<Accepted, Stop> {
        let (formulas, automaton) = (self.formulas, Automaton::of(self.formulas, formula)?);
        let (classes, choices) = self.unfold(&automaton, &starts)?;
        let quantified = |edge: &Edge| {
            edge.literals().filter_map(|(position, wanted)| match formulas.atom(automaton.atoms[position]) {
                Atom::Some(inner) => Some((*inner, wanted)),
                _ => None,
            })
        };
        let (mut asked, mut inner) = (IndexMap::<FormulaId, Starts>::new(), IndexMap::new());
        for Choice { node, edge, .. } in &choices {
            for (formula, _) in quantified(edge) {
                asked
                    .entry(formula)
                    .or_default()
                    .insert(classes[*node], self.graph.zone(classes[*node]).clone());
            }
        }
        for (formula, starts) in asked {
            inner.insert(formula, pnc_net::deep(|| self.accepted(formula, starts))?);
        }
        let (mut links, mut exits, mut targets) = (vec![Vec::new(); classes.len()], Vec::new(), Vec::new());
        for Choice { node, edge, onward } in choices {
            self.graph.classes.spend(0)?;
            let whole = || Federation::from_iter([self.graph.zone(classes[node]).clone()]);
            let open = quantified(&edge).fold(None, |open: Option<Federation>, (formula, wanted)| {
                let (open, truths) = (open.unwrap_or_else(whole), inner[&formula].at(classes[node]));
                let agreeing = || open.zones().iter().flat_map(|zone| truths.parts_of(zone)).collect();
                Some(if wanted { agreeing() } else { open.without(truths) })
            });
            if open.as_ref().is_some_and(Federation::is_empty) {
                continue;
            }
            let gate = Rc::new(Gate { edge, open });
            let Some(onward) = onward else {
                let open = gate.open.clone().unwrap_or_else(whole);
                targets.extend(open.zones().iter().map(|zone| (node, zone.clone())));
                exits.push((node, gate));
                continue;
            };
            links[node].extend(onward.into_iter().map(|(way, to)| Link {
                from: node,
                to,
                way,
                gate: gate.clone(),
            }));
        }
        let product = Product::new(classes, Jagged::from_iter(links));
        let cycles = cycles::all(&mut self.graph, &product, self.is_fair)?;
        for (&node, states) in cycles.iter().flat_map(|it| it.members.iter().zip(&it.states)) {
            targets.extend(states.zones().iter().map(|zone| (node, zone.clone())));
        }
        let mut missing = starts.values().enumerate().peekable();
        let reach = product.reach(&mut self.graph, targets, |states| {
            while missing.next_if(|(node, zone)| states[*node].covers(zone)).is_some() {}
            missing.peek().is_none()
        })?;
        self.graph.classes.spend(reach.bytes())?;
        Ok(Accepted { automaton, starts: starts.into_keys().collect(), product, exits, cycles, reach, inner })
    }

    /// The class of each node that the starts lead to if each `some` may have either truth, and their choices.
    fn unfold(&mut self, automaton: &Automaton, starts: &Starts) -> Result<(Vec<usize>, Vec<Choice>), Stop> {
        let mut nodes: IndexSet<(usize, u32), FxBuildHasher> =
            starts.keys().map(|&class| (class, 0)).collect();
        let (formulas, mut choices, mut node) = (self.formulas, Vec::new(), 0);
        while let Some(&(class, own)) = nodes.get_index(node) {
            'edges: for &edge in &automaton.edges[own as usize] {
                let mut of_step = Vec::new();
                for (position, wanted) in edge.literals() {
                    match formulas.atom(automaton.atoms[position]) {
                        Atom::State(condition) if self.holds(class, *condition)? != wanted => continue 'edges,
                        Atom::Step(fires) => of_step.push((fires, wanted)),
                        _ => {}
                    }
                }
                let mut onward = None;
                if Some(edge.target) != automaton.sink || !of_step.is_empty() {
                    let ways = self.graph.ways(class)?;
                    let fitting = ways.iter().enumerate().filter(|(_, way)| {
                        of_step.iter().all(|(fires, wanted)| self.fires(class, way.offer, fires) == *wanted)
                    });
                    let targets = fitting.map(|(at, way)| (at, nodes.insert_full((way.to, edge.target)).0));
                    onward = Some(targets.collect_vec());
                }
                let links = onward.as_ref().map_or(0, Vec::len);
                self.graph.classes.spend((2 * size_of::<Gate>() + 2 * links * size_of::<Link>()) as u64)?;
                choices.push(Choice { node, edge, onward });
            }
            node += 1;
        }
        Ok((nodes.into_iter().map(|(class, _)| class).collect(), choices))
    }

    fn holds(&mut self, class: usize, condition: usize) -> Result<bool, Stop> {
        let (location, asked) = (self.graph.location(class), self.formulas.condition(condition));
        if let Some(truth) = self.translation.sign_in(asked, &location.watches) {
            return Ok(truth);
        }
        let marking = location.marking;
        let truth = self.graph.classes.markings.truth(marking, asked)?;
        self.has_faulted |= truth.is_none();
        Ok(truth == Some(true))
    }

    fn fires(&self, class: usize, offer: Option<usize>, fires: &Expr) -> bool {
        let markings = &self.graph.classes.markings;
        let agenda = markings.agenda(self.graph.location(class).marking);
        let satisfies = |offer: usize| agenda.offers[offer].firing.satisfies(markings.net, fires);
        offer.is_some_and(|offer| satisfies(offer).expect("its arguments cannot fault"))
    }
}
