//! One export in progress: its messages, and what it has to ask the unfolder and the checker.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::Unfolding;
use pnc_net::{Expr, Measure, Net, Op, PlaceId, Property, TransitionId};
use pnc_portfolio::{Options, Query, Verdict};
use pnc_source::{Code, Diagnostic, Span};

use crate::situations::SpeltOut;
use crate::{File, Format, Result};

pub const MOST_ARCS: usize = 50_000_000;
/// How long the checker may search for what an encoding relies on, if the run has no time limit.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Job<'a> {
    pub net: &'a Arc<Net>,
    pub properties: &'a [Property],
    format: Format,
    control: &'a Control,
    diagnostics: Rc<RefCell<Vec<Diagnostic>>>,
    lacks_unfolding: Cell<bool>,
    /// For each transition, the user's that it comes from. Empty if they are the same.
    sources: &'a [TransitionId],
}

/// The most tokens that a place ever holds.
#[derive(Clone, Copy)]
pub struct Bound {
    pub equal: i64,
    pub total: i64,
}

impl<'a> Job<'a> {
    pub fn new(net: &'a Arc<Net>, properties: &'a [Property], format: Format, control: &'a Control) -> Self {
        Job {
            net,
            properties,
            format,
            control,
            diagnostics: Rc::default(),
            lacks_unfolding: Cell::new(false),
            sources: &[],
        }
    }

    /// The same job, with another net in the place of the user's.
    pub fn about<'b>(&'b self, SpeltOut { net, sources }: &'b SpeltOut) -> Job<'b> {
        Job {
            net,
            sources,
            diagnostics: self.diagnostics.clone(),
            lacks_unfolding: Cell::new(false),
            ..*self
        }
    }

    pub fn source_of(&self, transition: TransitionId) -> TransitionId {
        self.sources.get(transition.index()).copied().unwrap_or(transition)
    }

    pub fn lacks_unfolding(&self) -> bool {
        self.lacks_unfolding.get()
    }

    pub fn finish(&self, written: Result<Vec<File>>) -> (Vec<File>, Vec<Diagnostic>) {
        let files = written.map_err(|error| self.report(error)).unwrap_or_default();
        let diagnostics = self.diagnostics.take();
        (if diagnostics.iter().any(Diagnostic::is_error) { Vec::new() } else { files }, diagnostics)
    }

    pub fn report(&self, diagnostic: Diagnostic) {
        self.diagnostics.borrow_mut().push(diagnostic);
    }

    pub fn warn(&self, span: Span, message: String) {
        self.report(Diagnostic::new(Code::NetDetail, span, message));
    }

    /// "`what` cannot be written as `lola`: `why`"
    pub fn refusal(&self, span: Span, what: impl Display, why: impl Display) -> Diagnostic {
        let message = format!("{what} cannot be written as `{}`: {why}", self.format.name());
        Diagnostic::new(Code::UnsupportedNet, span, message)
    }

    pub fn refuse_transition(&self, transition: TransitionId, why: impl Display) -> Diagnostic {
        let name = self.net.transition_name(transition);
        self.refusal(self.net.transition(transition).origin.span, format_args!("transition `{name}`"), why)
    }

    pub fn refuse_place(&self, place: PlaceId, why: impl Display) -> Diagnostic {
        let name = self.net.place_name(place);
        self.refusal(self.net.place(place).origin.span, format_args!("place `{name}`"), why)
    }

    pub fn refuse_net(&self, why: impl Display) -> Diagnostic {
        self.refusal(self.net.instances[0].origin.span, format_args!("`{}`", self.net.name()), why)
    }

    pub fn warn_of_faults(&self, transitions: &[TransitionId]) {
        let Some(&first) = transitions.first() else { return };
        let others = match transitions.iter().map(|&it| self.source_of(it)).dedup().count() {
            1 => String::new(),
            all => format!(" and {} more", all - 1),
        };
        self.warn(
            self.net.transition(first).origin.span,
            format!(
                "`{}`{others} may fault; such a firing has no successor and is left out, so the other tool's own \
                 test for deadlock also finds the states where nothing else can fire",
                self.net.transition_name(first)
            ),
        );
    }

    pub fn poll(&self) -> Result<()> {
        self.control.poll().map_err(|stop| self.stopped(stop))
    }

    fn stopped(&self, stop: Stop) -> Diagnostic {
        match stop {
            Stop::Beyond(_) => self.refuse_net(stop),
            _ => Diagnostic::new(Code::Limit, Span::NONE, format!("nothing was written, as {stop}")),
        }
    }

    pub fn unfold(&self, net: &Arc<Net>) -> Result<Unfolding> {
        pnc_ground::unfold(net, MOST_ARCS, self.control).map_err(|stop| {
            self.lacks_unfolding.set(matches!(stop, Stop::Beyond(_)));
            self.stopped(stop)
        })
    }

    /// For a search that an encoding relies on. It ends in time to say what was missing.
    pub fn patient_control(&self) -> Control {
        let time = self.control.resources().time_left().map_or(PATIENCE, |left| left.mul_f64(0.9));
        Control::new(self.control.resources(), self.control.threads()).for_at_most(time)
    }

    fn decide(&self, formulas: impl Iterator<Item = Expr>) -> Vec<Verdict> {
        let queries = formulas.map(Query::Formula).collect_vec();
        let control = self.patient_control();
        let verdicts = Mutex::new(vec![Verdict::Undefined; queries.len()]);
        pnc_portfolio::decide(self.net, &queries, Options::default(), &control, &|number, outcome| {
            verdicts.lock().expect("a report does not panic")[number] = outcome.verdict;
        });
        verdicts.into_inner().expect("a report does not panic")
    }

    pub fn never_faults(&self) -> bool {
        self.decide([Property::in_range().formula].into_iter()) == [Verdict::Truth(true)]
    }

    /// The bounds of some places, which are needed to encode `purpose`.
    pub fn bounds(&self, places: &[PlaceId], purpose: &str) -> Result<Vec<Bound>> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let highest = |value| Expr::arithmetic(Op::Measure(Measure::Highest), [value]);
        let verdicts = self.decide(places.iter().flat_map(|&place| {
            let ty = &self.net.place(place).ty;
            [Expr::most_equal_tokens(place, ty), Expr::count(place, ty)].map(highest)
        }));
        let number = |place: PlaceId, verdict: &Verdict| {
            let refusal = |lack: &dyn Display| {
                self.refuse_place(place, format_args!("its bound is needed to encode {purpose}, but {lack}"))
            };
            match verdict {
                Verdict::Value(Some(number)) if let Some(number) = number.to_i64() => Ok(number),
                Verdict::Unknown { stop: Stop::Time, .. } => Err(refusal(&"none was found in time")
                    .help("`--time-limit` allows a longer search; `--to promela` needs no bounds")),
                Verdict::Unknown { stop, .. } => Err(refusal(&format_args!("none was found, as {stop}"))),
                _ => Err(refusal(&"it has none").help("`--to promela` needs no bounds")),
            }
        };
        let bound = |(&place, both): (&PlaceId, &[Verdict])| {
            Ok(Bound { equal: number(place, &both[0])?, total: number(place, &both[1])? })
        };
        places.iter().zip(verdicts.chunks(2)).map(bound).collect()
    }
}
