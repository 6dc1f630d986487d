//! The graph of modules.
//!
//! Inside a module, a `PlaceId` or a `LabelId` is a position in that module's own lists of slots.

use pnc_net::{Bag, Expr, Fairness, LabelId, Name, PlaceId, Property, Rule, Timing, Type, Variable};
use pnc_source::{Span, index_type};

use crate::components::{Link, Routine};

index_type!(
    /// A module's position in its design. Its instances' modules come before it.
    pub ModuleId
);
index_type!(
    /// An instance's position in the module that declares it.
    pub ChildId
);

/// The way down from a module to one of the instances in it.
pub type Path = pnc_net::SmallVec<[ChildId; 4]>;

#[derive(Clone, Debug, Default)]
pub struct Design {
    pub modules: Vec<Module>,
    pub scenario: ModuleId,
    pub gaps: Gaps,
    /// Whether its delays, rates, weights and decisions are free choice.
    pub is_untimed: bool,
}

/// What errors in the script have cost it. Their effects are not reported as further errors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaps {
    pub statement: bool,
    /// One of the statements may have been an `init`.
    pub init: bool,
}

impl Design {
    pub fn module(&self, module: ModuleId) -> &Module {
        &self.modules[module.index()]
    }

    /// Where something is missing or unknown. The net of such a design must not be run.
    pub fn first_gap(&self) -> Option<Span> {
        let mut unknown = None;
        for module in &self.modules {
            let mut note = |expr: &Expr| unknown = unknown.or(expr.is_unknown().then(|| expr.span()));
            let own = module.transitions.iter().filter_map(TransitionSlot::own).map(|own| &own.body);
            own.chain(module.extensions()).for_each(|body| body.exprs(&mut note));
            module.signals.iter().flat_map(Signal::exprs).for_each(&mut note);
            module.properties.iter().chain(&module.invariants).for_each(|property| note(&property.formula));
            let routines = module.transitions.iter().filter_map(|slot| slot.own()?.routine.as_ref());
            routines.for_each(|routine| routine.exprs(&mut note));
        }
        unknown.or(self.gaps.statement.then(|| self.module(self.scenario).span))
    }

    /// The number of instances, places and transitions that flattening would make, or `u64::MAX`.
    pub fn flat_size(&self) -> u64 {
        let mut sizes: Vec<u64> = Vec::with_capacity(self.modules.len());
        for module in &self.modules {
            let own = 1 + module.places.len() + module.transitions.len();
            sizes.push(
                module
                    .children
                    .iter()
                    .fold(own as u64, |sum, child| sum.saturating_add(sizes[child.module.index()])),
            );
        }
        sizes[self.scenario.index()]
    }
}

/// A module for one list of arguments.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub name: Name,
    pub span: Span,
    pub children: Vec<Child>,
    pub places: Vec<PlaceSlot>,
    pub transitions: Vec<TransitionSlot>,
    pub fusions: Vec<PlaceFusion>,
    pub signals: Vec<Signal>,
    pub inits: Vec<Init>,
    pub edits: Vec<(Edit, Span)>,
    pub properties: Vec<Property>,
    pub fairness: Vec<Fairness>,
    pub invariants: Vec<Property>,
    pub links: Vec<(Link, Span)>,
    /// Only for a test.
    pub harness: Option<Harness>,
}

#[derive(Clone, Debug)]
pub struct Harness {
    /// The component under test, with its arguments.
    pub subject: String,
    /// The variables that stand for the test's parameters, if those are left open.
    pub inputs: Vec<PlaceId>,
    /// For each required service of the component, the providers that might fit.
    pub hints: Vec<(LabelId, Vec<String>)>,
}

impl Module {
    /// What its `extend`s add.
    pub(crate) fn extensions(&self) -> impl Iterator<Item = &Body> {
        self.edits.iter().filter_map(|(edit, _)| match edit {
            Edit::Extend { more, .. } => Some(&**more),
            _ => None,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Child {
    pub name: Name,
    pub span: Span,
    pub module: ModuleId,
}

/// A slot of a module that lies some instances further down.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reach<Slot> {
    pub through: Path,
    pub slot: Slot,
}

#[derive(Clone, Debug)]
pub enum PlaceSlot {
    Own(OwnPlace),
    Inner(Reach<PlaceId>),
}

#[derive(Clone, Debug)]
pub struct OwnPlace {
    pub name: Name,
    pub span: Span,
    pub ty: Type,
    pub initial: Bag,
    /// Its one token is the value of a component's variable.
    pub is_variable: bool,
}

#[derive(Clone, Debug)]
pub enum TransitionSlot {
    Own(Box<OwnTransition>),
    Inner(Reach<LabelId>),
}

impl TransitionSlot {
    pub fn own(&self) -> Option<&OwnTransition> {
        if let TransitionSlot::Own(own) = self { Some(own) } else { None }
    }
}

/// A declared transition, or a joint one.
#[derive(Clone, Debug, Default)]
pub struct OwnTransition {
    /// Empty for a joint transition that was given none.
    pub name: Name,
    pub span: Span,
    /// Its first so many variables are its parameters, numbered from 0.
    pub parameters: usize,
    pub passive: bool,
    pub body: Body,
    /// The transitions that fire as part of this one.
    pub joint: Option<Joint>,
    /// It stands for a service or a `run` block, and is passive.
    pub routine: Option<Box<Routine>>,
}

impl OwnTransition {
    pub fn parameters(&self) -> &[Variable] {
        &self.body.rule.variables[..self.parameters]
    }
}

/// What the statements of a transition, or of an `extend`, come to.
#[derive(Clone, Debug, Default)]
pub struct Body {
    pub rule: Rule,
    pub priority: Option<(i64, Span)>,
    pub timing: Option<(Timing, Span)>,
}

#[derive(Clone, Debug, Default)]
pub struct Joint {
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub transition: LabelId,
    /// For each of its parameters, what it equals in terms of the joint's parameters, if anything.
    pub arguments: Vec<Option<Expr>>,
}

/// One way in which a transition is forced: by all of the sources in one step.
#[derive(Clone, Debug)]
pub struct Signal {
    /// Their arguments are patterns over the signal's variables.
    pub sources: Vec<Part>,
    pub target: Part,
    /// One more than the highest variable in use.
    pub slots: u32,
    pub span: Span,
}

impl Signal {
    pub(crate) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.sources.iter().chain([&self.target]).flat_map(|end| end.arguments.iter().flatten())
    }
}

#[derive(Clone, Debug)]
pub struct PlaceFusion {
    pub places: Vec<PlaceId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Init {
    pub place: PlaceId,
    pub marking: Bag,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// Variables below `shared` are the transition's own.
    Extend {
        transition: LabelId,
        shared: u32,
        more: Box<Body>,
    },
    Expand {
        transition: LabelId,
        begin: LabelId,
        end: LabelId,
    },
    RemoveTransition(LabelId),
    RemovePlace(PlaceId),
    RemoveArcs {
        place: PlaceId,
        transition: LabelId,
    },
}
