//! Scenarios that are checked on their graph of modules, instead of their flat net or before it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use itertools::Itertools;
use pnc_assemble::{Design, MAX_NODES, Module, PlaceSlot, TransitionSlot};
use pnc_core::{Control, Limits, Resources, Stop};
use pnc_modular::{Answer, Hierarchy, Space, Summaries};
use pnc_net::{Expr, Net, Op, Property, PropertyKind};
use pnc_portfolio::{Engine, Options, Outcome, Query, Verdict};
use pnc_source::{Code, Diagnostic};

use crate::{Teller, properties, report, story};

/// The methods are tried on a scenario with so many nodes, if its modules have at most a tenth as many.
const LEAST_NODES: u64 = 2_000;
const LEAST_SHARING: u64 = 10;
/// A larger one is flattened only for what they leave.
const QUICKLY_FLATTENED: u64 = 300_000;
const QUICKLY_UNFOLDED: u64 = 100_000;
/// The flat engines are asked for a trace that is no longer than this.
const LONGEST_TRACE: i64 = 10_000;
pub(crate) const TIME_FOR_TRACES: Duration = Duration::from_secs(2);

pub(crate) struct Modules {
    design: Design,
    hierarchy: Hierarchy,
    /// Whether the flat engines take what is left.
    has_flat_net: bool,
}

/// What came of a property of the outline, or of the count.
pub(crate) struct Finding {
    pub number: usize,
    pub property: Option<Property>,
    pub outcome: Outcome,
    note: Option<String>,
    /// The flat engines should be able to show its trace in full.
    lacks_trace: bool,
}

/// The net whose names a report uses, what was found on the way, and the modules if it pays to look at them.
pub(crate) fn prepared(
    design: Design,
    engine: Option<Engine>,
) -> (Arc<Net>, Vec<Diagnostic>, Option<Modules>) {
    let (size, is_auto) = (design.flat_size(), engine == Some(Engine::Auto));
    let own_nodes = |it: &Module| {
        let places = it.places.iter().filter(|slot| matches!(slot, PlaceSlot::Own(_)));
        1 + places.count() + it.transitions.iter().filter_map(TransitionSlot::own).count()
    };
    let written = design.modules.iter().map(own_nodes).sum::<usize>() as u64;
    let is_only_way =
        matches!(engine, Some(Engine::Modular | Engine::Hierarchy)) || is_auto && size > MAX_NODES;
    let pays = is_auto && size >= LEAST_NODES.max(LEAST_SHARING * written);
    let hierarchy = ((is_only_way || pays) && design.first_gap().is_none()).then(|| {
        // No clock may decide this, as the workers of a cluster must all come to the same.
        let most_arcs = if is_only_way { usize::MAX } else { (QUICKLY_UNFOLDED + 4 * size) as usize };
        Hierarchy::of(&design, most_arcs, &Control::new(&Resources::new(Limits::default()), 1))
    });
    let is_enough = |it: &Hierarchy| {
        let all = &it.outline.properties;
        size > QUICKLY_FLATTENED
            && !all.is_empty()
            && all.iter().all(|own| it.takes(own) && !it.is_inner(own))
    };
    let (net, mut found) = match &hierarchy {
        Some(Ok(hierarchy)) if is_only_way || is_enough(hierarchy) => (hierarchy.outline.clone(), Vec::new()),
        _ => {
            let (net, found) = pnc_assemble::flatten(&design);
            (Arc::new(net), found)
        }
    };
    if let Some(Err(stop)) = hierarchy.as_ref().filter(|_| is_only_way) {
        let message = format!("it cannot be checked module by module: {stop}");
        found = vec![match found.into_iter().find(Diagnostic::is_error) {
            Some(too_large) => too_large.help(message),
            None => Diagnostic::new(Code::Limit, design.module(design.scenario).span, message),
        }];
    }
    (
        net,
        found,
        hierarchy.and_then(Result::ok).map(|hierarchy| Modules {
            design,
            hierarchy,
            has_flat_net: !is_only_way,
        }),
    )
}

impl Finding {
    pub fn stop(&self) -> Option<&Stop> {
        if let Verdict::Unknown { stop, .. } = &self.outcome.verdict { Some(stop) } else { None }
    }

    pub fn is_whole(&self) -> bool {
        self.stop().is_none() && !self.lacks_trace
    }

    pub fn told(&self, teller: &Teller, property: &Property) -> report::Outcome {
        let mut told = teller.outcome(property, &self.outcome);
        told.notes.extend(self.note.clone());
        told
    }

    /// A check inside a module speaks for each instance only if it holds.
    pub fn settles(&self, modules: &Modules, flat: &Net, property: &Property) -> bool {
        self.stop().is_none()
            && self.property.as_ref().is_some_and(|own| match modules.hierarchy.is_inner(own) {
                true => {
                    let module = &flat.instances[property.origin.instance.index()].module;
                    self.outcome.verdict == Verdict::Truth(true)
                        && (own.origin.span, &*own.origin.name)
                            == (property.origin.span, &*format!("{module}.{}", property.origin.name))
                }
                false => own.origin == property.origin,
            })
    }
}

fn outcome(verdict: Result<Verdict, Stop>, engine: &'static str, started: Instant) -> Outcome {
    let engine = if verdict.is_ok() { engine } else { "" };
    let verdict = verdict.unwrap_or_else(|stop| Verdict::Unknown { stop, states: 0, growing: Vec::new() });
    Outcome { verdict, engine, time: started.elapsed(), evidence: None, figures: Default::default() }
}

impl Modules {
    pub fn outline(&self) -> &Arc<Net> {
        &self.hierarchy.outline
    }

    pub fn flat_net(&self) -> Option<Arc<Net>> {
        self.has_flat_net.then(|| Arc::new(pnc_assemble::flatten(&self.design).0))
    }

    /// Those of the outline. Its other usual ones would be about the stand-ins.
    pub fn properties(&self, request: &crate::Request) -> Vec<Property> {
        let deadlock = || properties::always(Expr::logic(Op::Deadlock, []).negated());
        let mut net = Net::clone(self.outline());
        net.transitions.clear();
        if net.properties.is_empty() {
            net.properties.push(Property::new("never deadlock", PropertyKind::Check, deadlock()));
        }
        let mut chosen = properties::chosen(&net, request);
        chosen.extend(request.only.is_empty().then(Property::in_range));
        chosen
    }

    /// The diagrams have a first turn, then the summaries, and then whichever is left: the flat engines or
    /// the diagrams again. With no property, the states are counted.
    pub fn decide(
        &self,
        asked: Vec<(usize, Option<Property>)>,
        summaries: &Summaries,
        options: Options,
        control: &Control,
    ) -> Vec<Finding> {
        let started = Instant::now();
        let untried = |(number, property)| {
            let outcome = outcome(Err(Stop::beyond("summaries do not keep it")), "", started);
            Finding { number, property, outcome, note: None, lacks_trace: false }
        };
        let mut findings = asked.into_iter().map(untried).collect_vec();
        let turn = || match options.engine {
            Engine::Auto => control.for_at_most(
                control.resources().time_left().map_or(self.turn(), |it| self.turn().min(it / 4)),
            ),
            _ => control.clone(),
        };
        let mut space = Space::new(&self.hierarchy, control);
        let mut by_diagrams = |findings: &mut [Finding], turn: &Control| {
            let is_costly =
                |it: &&mut Finding| it.property.as_ref().is_some_and(|it| !self.hierarchy.is_monotone(it));
            for finding in findings.iter_mut().filter(|it| it.stop().is_some()).sorted_by_key(is_costly) {
                let verdict = self.by_diagrams(&mut space, finding, options, turn);
                finding.outcome = outcome(verdict, "hierarchy", started);
            }
        };
        if options.engine != Engine::Modular {
            by_diagrams(&mut findings, &turn());
        }
        if options.engine != Engine::Hierarchy {
            // They end by themselves where they do not serve.
            let is_unhurried = !self.has_flat_net && control.resources().time_left().is_none();
            self.by_summaries(
                &mut findings,
                summaries,
                started,
                &if is_unhurried { control.clone() } else { turn() },
            );
        }
        if options.engine == Engine::Auto && !self.has_flat_net {
            by_diagrams(&mut findings, control);
        }
        findings
    }

    /// About what flattening and a first search would take, or else what most designs of this size take.
    fn turn(&self) -> Duration {
        match self.has_flat_net {
            true => Duration::from_micros(200_000 + 10 * self.design.flat_size()),
            false => Duration::from_millis(3_000 + self.design.modules.len() as u64),
        }
    }

    fn by_diagrams(
        &self,
        space: &mut Space,
        finding: &mut Finding,
        options: Options,
        turn: &Control,
    ) -> Result<Verdict, Stop> {
        let Some(property) = &finding.property else {
            return space
                .counts(turn)
                .map(|(states, firings)| Verdict::Counts { states, firings: Some(firings) });
        };
        let (truth, story) = match space.answer(property, options.traces.then_some(TIME_FOR_TRACES), turn)? {
            Answer::Value(value) => return Ok(Verdict::Value(value)),
            Answer::Truth(truth, story) => (truth, story),
        };
        let is_short =
            story.as_ref().map_or(options.traces && !truth, |it| it.length <= Some(LONGEST_TRACE.into()));
        (finding.lacks_trace, finding.note) =
            (self.has_flat_net && is_short, story.as_ref().map(story::told));
        Ok(Verdict::Truth(truth))
    }

    fn by_summaries(
        &self,
        findings: &mut [Finding],
        summaries: &Summaries,
        started: Instant,
        control: &Control,
    ) {
        let is_kept = |it: &Property| {
            it.kind == PropertyKind::BuiltIn
                || !self.hierarchy.is_inner(it) && pnc_modular::is_kept(&it.formula)
        };
        let open =
            findings.iter_mut().filter(|it| it.stop().is_some() && it.property.as_ref().is_some_and(is_kept));
        let mut open = open.collect_vec();
        if open.is_empty() {
            return;
        }
        let net = match summaries.condense(&self.design, control) {
            Ok(net) => net,
            Err(stop) => {
                return open.iter_mut().for_each(|it| it.outcome = outcome(Err(stop.clone()), "", started));
            }
        };
        // The places of this net are not those of the outline.
        let query = |it: &Property| {
            Query::Formula(
                net.properties.iter().find(|own| own.origin == it.origin).unwrap_or(it).formula.clone(),
            )
        };
        let queries = open.iter().flat_map(|it| &it.property).map(query).collect_vec();
        let open = Mutex::new(open);
        pnc_portfolio::decide(&net, &queries, Options::default(), control, &|position, found| {
            let finding = &mut *open.lock().expect("a report does not panic")[position];
            let verdict = match found.verdict {
                Verdict::Unknown { stop, .. } => Err(stop),
                Verdict::Unbounded(_) => Ok(Verdict::Unbounded(Vec::new())),
                other => Ok(other),
            };
            if verdict == Ok(Verdict::Truth(false)) {
                finding.note =
                    Some("there is no trace, as it was decided on summaries of the modules".into());
                finding.lacks_trace = self.has_flat_net;
            }
            finding.outcome = outcome(verdict, "modular", started);
        });
    }
}
