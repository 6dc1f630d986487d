//! Which properties of a net are decided.

use pnc_net::{
    Expr, LabelId, Measure, Narration, Net, Op, PlaceId, Property, PropertyKind, Reading, Temporal,
    Transition,
};

use crate::Request;

pub const BUILT_IN: [&str; 4] = ["in_range", Narration::CONTRACTS, Narration::RETURNS, "time_passes"];

/// What may be written for a name: all of it, its last part, or the family or instance that it lies in.
pub fn selectors(name: &str) -> impl Iterator<Item = &str> {
    let last = name.rsplit('.').next().unwrap_or(name);
    [name, last]
        .into_iter()
        .flat_map(|name| name.match_indices(['[', '.']).map(|(end, _)| &name[..end]).chain([name]))
}

/// Whether `--only wanted` means this property.
pub fn selects(wanted: &str, name: &str) -> bool {
    selectors(name).any(|selector| selector == wanted)
}

pub(crate) fn possibly(condition: Expr) -> Expr {
    Expr::temporal(Temporal::Some, [Expr::temporal(Temporal::Eventually, [condition])])
}

pub(crate) fn always(condition: Expr) -> Expr {
    Expr::temporal(Temporal::Always, [condition])
}

pub(crate) fn highest(value: Expr) -> Expr {
    Expr::arithmetic(Op::Measure(Measure::Highest), [value])
}

pub(crate) fn enabled(label: LabelId) -> Expr {
    Expr::logic(Op::Enabled(label), [])
}

pub(crate) fn count(net: &Net, place: PlaceId) -> Expr {
    Expr::count(place, &net.place(place).ty)
}

/// What is worth knowing of any net: deadlock, bounds and dead transitions.
fn usual(net: &Net) -> Vec<Property> {
    let stuck =
        net.narration.as_ref().map_or_else(|| Expr::logic(Op::Deadlock, []), |it| it.deadlock.clone());
    let deadlock = Property::new("never deadlock", PropertyKind::Check, always(stuck.negated()));
    let bounds = net.place_ids().filter(|&place| net.is_declared_place(place)).map(|place| {
        Property::new(
            format!("highest(count({}))", net.place_name(place)),
            PropertyKind::Measure,
            highest(count(net, place)),
        )
    });
    // A step with forced transitions speaks for each of them.
    let leading = |it: &'_ Transition| if it.parts.len() > 1 { it.roles.len() } else { 1 };
    let roles =
        net.transitions.iter().flat_map(|transition| transition.roles.iter().take(leading(transition)));
    let mut labels: Vec<LabelId> = roles.map(|role| role.label).collect();
    labels.retain(|&label| net.is_declared_label(label));
    labels.sort_unstable();
    labels.dedup();
    let alive = labels.into_iter().map(|label| {
        Property::new(
            format!("possibly enabled({})", net.label_name(label)),
            PropertyKind::Check,
            possibly(enabled(label)),
        )
    });
    [deadlock].into_iter().chain(alive).chain(bounds).collect()
}

pub fn chosen(net: &Net, request: &Request) -> Vec<Property> {
    let given = |property: &&Property| {
        request.checks.is_empty()
            || request.checks.iter().any(|formula| formula.trim() == property.origin.name)
    };
    let mut properties: Vec<Property> = net.properties.iter().filter(given).cloned().collect();
    if properties.is_empty() && request.purpose == crate::Purpose::Scenarios {
        properties = usual(net);
    }
    let of_components = net.narration.iter().flat_map(|narration| &narration.checks);
    properties.extend(of_components.cloned());
    properties.extend((net.reading() == Reading::Timed).then(Property::time_passes));
    // One that is asked for by name has an answer, even where there is nothing to check.
    for name in BUILT_IN[1..].iter().filter(|name| request.only.iter().any(|wanted| wanted == *name)) {
        if properties.iter().all(|property| property.origin.name != *name) {
            properties.push(Property::new(*name, PropertyKind::Check, Expr::truth(true)));
        }
    }
    if net.may_fault() || request.only.iter().any(|wanted| wanted == BUILT_IN[0]) {
        properties.push(Property::in_range());
    }
    properties.retain(|property| {
        request.only.is_empty()
            || request.only.iter().any(|wanted| selects(wanted, &net.path(&property.origin)))
    });
    properties
}
