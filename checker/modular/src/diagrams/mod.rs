//! Set Decision Diagrams that follow the tree of instances (Couvreur and Thierry-Mieg, "Hierarchical
//! decision diagrams to exploit model structure", 2005).
//!
//! The state of an instance is a row of variables: its instances, and groups of the places that nothing
//! outside it touches. An arc for an instance is labelled with a set of that instance's states, which is
//! a diagram itself. So all the instances of a module share their nodes, and whatever is computed on them.

mod count;
mod forest;
mod image;
mod judge;
mod observe;
mod saturate;
mod shape;
mod solve;
mod story;
mod witness;

use std::sync::Arc;

use indexmap::IndexSet;
use pnc_assemble::{Design, ModuleId};
use pnc_core::{Control, Stop};
use pnc_net::{Expr, Net, Origin, Property};

pub use solve::{Answer, Space};
pub use story::Story;

use self::shape::{Chains, Shape};
use crate::interface::{Reads, Use};
use crate::level::{Open, inside_out};
use crate::signs::{MOST_ARCS, Unfolded};

/// A design, made ready for the diagrams.
pub struct Hierarchy {
    /// The scenario with stand-ins for its instances, which is for names alone. A property that is declared
    /// in a module is there once, with a formula that only tells where it is written.
    pub outline: Arc<Net>,
    shapes: Vec<Shape>,
    /// Each comes after those of its instances, so the scenario is the last.
    modules: Vec<Module>,
    chains: Chains,
}

struct Module {
    shape: usize,
    children: Vec<usize>,
    /// How deep its instances nest.
    height: usize,
    /// Whether it or a module in it has a property.
    has_properties: bool,
}

#[derive(Default)]
struct Builder {
    shapes: Vec<Shape>,
    /// Those that the scenario holds.
    ids: IndexSet<ModuleId>,
    modules: Vec<Module>,
    chains: Chains,
    arcs_left: usize,
}

impl Hierarchy {
    /// It gives up once the unfolded modules have about `most_arcs` together.
    pub fn of(design: &Design, most_arcs: usize, control: &Control) -> Result<Hierarchy, Stop> {
        // A place that a transition reads is held where that transition is. A property goes down to it.
        let reads = Reads { by_transition: Use::Shared, by_property: Use::Named };
        let mut builder = Builder { arcs_left: most_arcs, ..Builder::default() };
        let top = inside_out(design, reads, control, |id, open| {
            Ok(builder.add(design, id, open, control)?.stand_in.clone())
        })?;
        let (mut outline, mut seen) = (Net::clone(&top.net), IndexSet::new());
        for open in builder.shapes.iter().map(Shape::open) {
            for property in
                open.net.properties.iter().filter(|it| seen.insert((it.origin.span, it.origin.name.clone())))
            {
                let formula = &property.formula;
                outline.properties.push(Property {
                    origin: Origin::top(open.declared_name(&property.origin), property.origin.span),
                    formula: Expr::constant(true.into(), formula.ty().clone(), formula.span()),
                    ..property.clone()
                });
            }
        }
        builder.add(design, design.scenario, top, control)?;
        let Builder { shapes, modules, chains, .. } = builder;
        Ok(Hierarchy { outline: Arc::new(outline), shapes, modules, chains })
    }

    /// Whether a property of the outline is declared in a module, and so stands for one in each instance.
    pub fn is_inner(&self, property: &Property) -> bool {
        let own = self.shape(self.top()).open().net.properties.len();
        self.outline.properties[own..].iter().any(|inner| inner.origin == property.origin)
    }

    fn top(&self) -> usize {
        self.modules.len() - 1
    }

    fn shape(&self, module: usize) -> &Shape {
        &self.shapes[self.modules[module].shape]
    }
}

impl Builder {
    fn add(&mut self, design: &Design, id: ModuleId, open: Open, control: &Control) -> Result<&Shape, Stop> {
        let position = |id| self.ids.get_index_of(id).expect("the instances come first");
        let children: Vec<_> =
            design.module(id).children.iter().map(|child| position(&child.module)).collect();
        let inner: Vec<_> = children.iter().map(|&child| &self.shapes[self.modules[child].shape]).collect();
        let has_properties = !open.net.properties.is_empty()
            || children.iter().any(|&child| self.modules[child].has_properties);
        let shape = match self.shapes.iter().rposition(|known| known.is_that_of(&open, &inner)) {
            Some(known) => known,
            None => {
                let unfolded = Unfolded::of(open, self.arcs_left.min(MOST_ARCS), control)?;
                self.arcs_left = self.arcs_left.saturating_sub(unfolded.unfolding.ground.size());
                let new = Shape::new(unfolded, &inner, &mut self.chains)?;
                self.shapes.push(new);
                self.shapes.len() - 1
            }
        };
        self.ids.insert(id);
        let height = children.iter().map(|&child| self.modules[child].height + 1).max().unwrap_or(0);
        self.modules.push(Module { shape, children, height, has_properties });
        Ok(&self.shapes[shape])
    }
}
