//! The abridged net, in which a few twins stand for any number of them.
//!
//! Only the points of a large block exist in it. Hidden places say how many more values a point stands
//! for, and how many tokens each count of the net misses for that reason.

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{
    ArcKind, Bag, Expr, Net, NetArc, Op, Origin, PlaceId, Rule, State, Type, Value, matches_pattern,
};
use pnc_source::Span;

use crate::Group;
use crate::points::Points;
use crate::table::mapped;
use crate::vision::{is_fixed, is_pure, ranges_freely};

/// A class that has an abridged block.
pub(crate) struct Shortened {
    pub class: usize,
    ty: Type,
    /// Holds each value that exists.
    present: PlaceId,
    /// Holds a value once for each other one that it stands for.
    pub excess: PlaceId,
}

/// The tokens that match a pattern and are left out.
pub(crate) struct Tally {
    pub counted: PlaceId,
    pub pattern: Expr,
    pub place: PlaceId,
}

#[derive(Default)]
pub(crate) struct Hidden {
    pub classes: Vec<Shortened>,
    pub tallies: Vec<Tally>,
    /// So many of the first tallies are read by transitions.
    pub of_rules: usize,
    pub probes: Vec<Reads>,
    /// Whether states forget the sizes of large sets of twins.
    pub is_blurred: bool,
}

/// What a probe reads besides the tokens of points.
#[derive(Clone, Copy)]
pub(crate) struct Reads {
    pub tallies: bool,
    pub enabling: bool,
}

struct Abridger<'a> {
    whole: &'a Net,
    constant: Vec<bool>,
    net: Net,
    hidden: Hidden,
}

pub(crate) fn abridge(
    whole: &Net,
    probes: &[Expr],
    group: &Group,
    points: &Points,
) -> Result<(Net, Vec<Expr>, Hidden), Stop> {
    let net = Net { properties: Vec::new(), ..whole.clone() };
    let mut abridger = Abridger { whole, constant: whole.constant_places(), net, hidden: Hidden::default() };
    for class in points.blocks.iter().filter(|block| block.is_abridged()).map(|block| block.class).dedup() {
        abridger.shorten(class, group, points)?;
    }
    for id in whole.transition_ids() {
        abridger.net.transitions[id.index()].rule = abridger.rule(&whole.transition(id).rule);
    }
    abridger.hidden.of_rules = abridger.hidden.tallies.len();
    let probes = probes.iter().map(|probe| abridger.expr(probe)).collect_vec();
    let reads = |probe: &Expr| Reads {
        tallies: abridger.hidden.tallies.iter().any(|tally| probe.places().contains(&tally.place)),
        enabling: probe.contains(|op| matches!(op, Op::Enabled(_) | Op::Deadlock | Op::Faulty)),
    };
    abridger.hidden.probes = probes.iter().map(reads).collect();
    abridger.finish().map(|(net, hidden)| (net, probes, hidden))
}

impl Abridger<'_> {
    fn add_place(&mut self, ty: &Type, initial: Bag) -> PlaceId {
        self.net.add_place(Origin::default(), ty.clone(), initial)
    }

    /// The initial marking has all values of a block as twins, and its last point stands for the rest.
    fn shorten(&mut self, position: usize, group: &Group, points: &Points) -> Result<(), Stop> {
        let class = &group.classes[position].class;
        let (mut exists, mut excess) = (vec![true; class.size as usize], Bag::default());
        for block in points.blocks.iter().filter(|block| block.class == position) {
            let (kept, dropped) = block.values.split_at(block.points.len());
            dropped.iter().for_each(|&value| exists[value as usize] = false);
            excess.add(i64::from(kept[kept.len() - 1]).into(), dropped.len() as u64)?;
        }
        for place in &mut self.net.places {
            let is_kept = |(token, _): &(&Value, u64)| {
                let mut all = true;
                mapped(token, &place.ty, class, &mut |value| {
                    all &= exists[value as usize];
                    value
                });
                all
            };
            let kept = place.initial.iter().filter(is_kept).map(|(token, count)| (token.clone(), count));
            place.initial = Bag::from_counts(kept.collect())?;
        }
        let (ty, values) = (Type::Class(class.clone()), exists.iter().positions(|&exists| exists));
        let present = self.add_place(&ty, Bag::from_counts(values.map(|value| (value.into(), 1)).collect())?);
        let excess = self.add_place(&ty, excess);
        self.hidden.classes.push(Shortened { class: position, ty, present, excess });
        Ok(())
    }

    fn present(&self, ty: &Type) -> Option<PlaceId> {
        self.hidden.classes.iter().find(|class| class.ty == *ty).map(|class| class.present)
    }

    fn rule(&mut self, whole: &Rule) -> Rule {
        let mut rule = whole.clone();
        rule.map_exprs(|expr| self.expr(expr));
        for variable in whole.variables.iter().filter(|variable| ranges_freely(whole, variable)) {
            let read =
                |place| NetArc::new(ArcKind::Read, place, Expr::integer(1), variable.expr(), variable.span);
            rule.arcs.extend(self.present(&variable.ty).map(read));
        }
        rule
    }

    fn expr(&mut self, expr: &Expr) -> Expr {
        expr.rewrite(&mut |node| match node.op() {
            Op::Values if let Some(place) = self.present(node.ty().item()) => {
                Some(node.with(Op::Tokens(place), vec![Expr::wildcard(node.ty().item().clone())]))
            }
            Op::Count(place) if is_fixed(node.arg(0)) => Some(self.count(*place, node)),
            _ => is_pure(node).then(|| node.clone()),
        })
    }

    fn count(&mut self, counted: PlaceId, count: &Expr) -> Expr {
        let (ty, pattern) = (&self.whole.place(counted).ty, count.arg(0));
        if !pattern.has_wildcard() || !ty.contains_type(&|part| self.present(part).is_some()) {
            return count.clone();
        } else if self.constant[counted.index()] {
            let total = State::new(self.whole, &self.whole.initial_marking()).value(count);
            return Expr::integer(total.expect("a fixed pattern does not fault").number().clone());
        }
        let known =
            self.hidden.tallies.iter().find(|tally| (tally.counted, &tally.pattern) == (counted, pattern));
        let place = known.map(|tally| tally.place).unwrap_or_else(|| {
            let place = self.add_place(&Type::Unit, Bag::default());
            self.hidden.tallies.push(Tally { counted, pattern: pattern.clone(), place });
            place
        });
        Expr::arithmetic(Op::Add, [count.clone(), Expr::count(place, &Type::Unit)])
    }

    fn finish(mut self) -> Result<(Net, Hidden), Stop> {
        for Tally { counted, pattern, place } in &self.hidden.tallies {
            let kept = &self.net.place(*counted).initial;
            let tokens = self.whole.place(*counted).initial.iter();
            let missed =
                tokens.filter(|(token, _)| kept.count(token) == 0 && matches_pattern(pattern, token));
            self.net.places[place.index()].initial =
                Bag::from_counts(missed.map(|(_, n)| (Value::Unit, n)).collect())
                    .map_err(|_| Stop::total_too_large())?;
        }
        // A transition that never fires makes the hidden places part of the state.
        let written = self.hidden.classes.iter().map(|class| class.excess);
        let reset = |place| {
            let token = Expr::wildcard(self.net.place(place).ty.clone());
            NetArc::new(ArcKind::Reset, place, Expr::integer(1), token, Span::NONE)
        };
        let arcs = written.chain(self.hidden.tallies.iter().map(|tally| tally.place)).map(reset).collect();
        let priority = self.net.transitions.iter().map(|transition| transition.priority).min().unwrap_or(0);
        let rule = Rule { guards: vec![Expr::truth(false)], arcs, ..Rule::default() };
        self.net.add_transition(Origin::default(), rule, 0, priority);
        Ok((self.net, self.hidden))
    }
}
