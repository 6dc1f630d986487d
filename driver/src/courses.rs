//! The measures of a net that have a time bound, against that time.

use std::sync::Arc;

use itertools::Itertools;
use pnc_chance::Course;
use pnc_core::{Control, Stop};
use pnc_net::{Net, Number, Reading};

use crate::{Request, properties};

/// Each with its name. With no end given, they go up to the latest of their bounds.
pub fn courses(
    net: &Arc<Net>,
    request: &Request,
    (end, parts): (Option<&Number>, u32),
    control: &Control,
) -> Result<Vec<(String, Course)>, Stop> {
    if !matches!(net.reading(), Reading::Stochastic | Reading::Decision) {
        return Err(Stop::beyond("the net has no rates, weights or decisions"));
    }
    let closed_loop = request.strategy.as_ref().map(|measure| crate::imposed(net, measure, control));
    let net = &closed_loop.unwrap_or_else(|| Ok(net.clone()))?;
    let (mut names, mut formulas, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for property in properties::chosen(net, request) {
        let name = net.path(&property.origin);
        match Course::natural_end(net, &property.formula) {
            Some(end) => ends.push(end),
            // One that is asked for by name is a level line.
            None if !request.only.is_empty() && property.formula.ty().is_number() => {}
            None if !request.only.is_empty() => return Err(Stop::beyond(format!("`{name}` is no measure"))),
            None => continue,
        }
        names.push(name);
        formulas.push(property.formula);
    }
    let natural = ends.iter().max().ok_or_else(|| {
        Stop::beyond("no measure has a time bound, as in `expected(e, time: 10)` or `within(0..=10)`")
    })?;
    let end = Some(end.unwrap_or(natural)).filter(|end| !end.is_zero());
    let end = end.ok_or_else(|| Stop::beyond("the time bound is 0; give another with `--until`"))?;
    if net.counts_steps() && *end < Number::ONE {
        return Err(Stop::beyond(format!(
            "each firing takes one unit of time, so nothing happens up to {end}; give a later time with `--until`"
        )));
    }
    let courses = Course::of_all(net, &formulas.iter().collect_vec(), (end, parts), control)?;
    Ok(names.into_iter().zip(courses).collect())
}
