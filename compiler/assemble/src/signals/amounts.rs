//! What is known of the numbers of tokens where a step is enabled. It rules out most of the sets that
//! signals could force, which would otherwise all become transitions.

use itertools::Itertools;
use pnc_net::{ArcKind, Expr, Net, NetArc, Op, PlaceId, Type};
use rustc_hash::FxHashMap;

/// Groups of places whose tokens together never change in number: a variable, or a state machine.
pub(super) struct Conservation {
    /// By place, the first of its group.
    leaders: Vec<PlaceId>,
    /// By leader, the number of places and of tokens.
    groups: FxHashMap<PlaceId, (usize, u128)>,
}

impl Conservation {
    pub fn of(net: &Net) -> Conservation {
        // For each transition and place, the tokens that it gains, if that is always the same.
        let effects = net.transitions.iter().map(|transition| {
            let rule = &transition.rule;
            let gain = |arc: &NetArc| match arc.kind {
                ArcKind::Put => arc.fixed_count().map(i128::from),
                ArcKind::Take => arc.fixed_count().map(|count| -i128::from(count)),
                _ => None,
            };
            let own = rule.arcs.iter().filter(|arc| arc.writes()).map(|arc| (arc.place, gain(arc)));
            let inner =
                rule.each.iter().flat_map(|each| each.body.writes().into_iter().chain([each.place()]));
            let all = own.chain(inner.map(|place| (place, None))).into_grouping_map();
            all.reduce(|sum, _, gain| Some(sum? + gain?))
                .into_iter()
                .filter(|(_, it)| *it != Some(0))
                .collect_vec()
        });
        let effects = effects.collect_vec();
        let mut leaders = net.place_ids().collect_vec();
        let leader = |leaders: &mut [PlaceId], mut place: PlaceId| {
            while leaders[place.index()] != place {
                leaders[place.index()] = leaders[leaders[place.index()].index()];
                place = leaders[place.index()];
            }
            place
        };
        for effect in &effects {
            if let [(one, Some(gain)), (other, Some(loss))] = effect[..]
                && gain + loss == 0
            {
                let (one, other) = (leader(&mut leaders, one), leader(&mut leaders, other));
                leaders[one.max(other).index()] = one.min(other);
            }
        }
        let leaders = net.place_ids().map(|place| leader(&mut leaders, place)).collect_vec();
        let mut groups = FxHashMap::<PlaceId, (usize, u128)>::default();
        for (place, leader) in net.places.iter().zip(&leaders) {
            let (places, tokens) = groups.entry(*leader).or_default();
            (*places, *tokens) = (*places + 1, *tokens + place.initial.total());
        }
        for effect in effects {
            let gains =
                effect.into_iter().map(|(place, gain)| (leaders[place.index()], gain)).into_grouping_map();
            for (leader, gain) in gains.reduce(|sum, _, gain| Some(sum? + gain?)) {
                if gain != Some(0) {
                    groups.remove(&leader);
                }
            }
        }
        Conservation { leaders, groups }
    }
}

/// The least and the most tokens in each place, where all the arcs and guards of a step allow it.
#[derive(Clone)]
pub(super) struct Amounts<'a> {
    net: &'a Net,
    conservation: &'a Conservation,
    places: FxHashMap<PlaceId, Amount>,
    /// The constants that variables must equal.
    constants: FxHashMap<Expr, Expr>,
}

#[derive(Clone, Copy)]
struct Amount {
    taken: u128,
    least: u128,
    most: u128,
}

const ANY: Amount = Amount { taken: 0, least: 0, most: u64::MAX as u128 };

impl<'a> Amounts<'a> {
    pub fn new(net: &'a Net, conservation: &'a Conservation) -> Amounts<'a> {
        Amounts { net, conservation, places: FxHashMap::default(), constants: FxHashMap::default() }
    }

    /// None if no reachable marking allows these as well.
    pub fn with(&self, arcs: &[NetArc], guards: &[Expr]) -> Option<Amounts<'a>> {
        let mut next = self.clone();
        // An arc that faults rules nothing out.
        let is_test = |arc: &&NetArc| arc.binds() || (arc.kind == ArcKind::Absent && !arc.token.may_fault());
        for (arc, count) in
            arcs.iter().filter(is_test).filter_map(|arc| Some((arc, u128::from(arc.fixed_count()?))))
        {
            let is_total = *arc.token.op() == Op::Wildcard || self.net.place(arc.place).ty == Type::Unit;
            let amount = next.places.entry(arc.place).or_insert(ANY);
            match arc.kind {
                ArcKind::Take => amount.taken += count,
                ArcKind::Read => amount.least = amount.least.max(count),
                _ if is_total && count > 0 && arc.token.variables().is_empty() => {
                    amount.most = amount.most.min(count - 1)
                }
                _ => {}
            }
            amount.least = amount.least.max(amount.taken);
        }
        for guard in guards.iter().filter(|guard| *guard.op() == Op::Eq) {
            let [variable, constant] = guard.args() else { continue };
            if constant.value().is_some() && !variable.ty().has_cells() {
                let known = next.constants.entry(variable.clone()).or_insert_with(|| constant.clone());
                (known.value() == constant.value()).then_some(())?;
            }
        }
        let is_possible = |arc: &NetArc| {
            let (least, most) = next.range(arc.place);
            least <= most
        };
        arcs.iter().all(is_possible).then_some(next)
    }

    pub fn holds_at_most_one(&self, place: PlaceId) -> bool {
        let leader = self.conservation.leaders[place.index()];
        self.conservation.groups.get(&leader).is_some_and(|(_, tokens)| *tokens <= 1)
    }

    fn range(&self, place: PlaceId) -> (u128, u128) {
        let (own, leader) =
            (self.places.get(&place).unwrap_or(&ANY), self.conservation.leaders[place.index()]);
        let Some(&(places, tokens)) = self.conservation.groups.get(&leader) else {
            return (own.least, own.most);
        };
        let is_other = |other: PlaceId| other != place && self.conservation.leaders[other.index()] == leader;
        let others =
            self.places.iter().filter(|(other, _)| is_other(**other)).map(|(_, amount)| amount).collect_vec();
        let room: u128 =
            if others.len() + 1 == places { others.iter().map(|it| it.most).sum() } else { tokens };
        match tokens.checked_sub(others.iter().map(|it| it.least).sum()) {
            Some(left) => (own.least.max(tokens.saturating_sub(room)), own.most.min(left)),
            None => (1, 0),
        }
    }

    /// A condition without the tests of amounts whose result is known.
    pub fn simplified(&self, condition: &Expr) -> Expr {
        condition.rewrite(&mut |node| {
            let (place, pattern, count) = threshold(node)?;
            let (least, most) = self.range(place);
            let is_sure = *pattern.op() == Op::Wildcard && least >= count.into();
            (is_sure || (most < count.into() && !pattern.may_fault())).then(|| Expr::truth(is_sure))
        })
    }
}

/// The place, the pattern and the number in `count(p(x)) >= 2`.
pub(super) fn threshold(condition: &Expr) -> Option<(PlaceId, &Expr, u64)> {
    let (Op::Ge, [tokens, count]) = (condition.op(), condition.args()) else { return None };
    let Op::Count(place) = tokens.op() else { return None };
    Some((*place, tokens.arg(0), count.value()?.number().to_u64()?))
}
