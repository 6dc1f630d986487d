//! Checks a scenario module by module, without flattening it.
//!
//! From the inside out, each module is explored alone, with summaries in the place of its instances, and
//! is then summarised in turn: the least automaton with the same traces and stable failures at its
//! interface. No surroundings can tell the two apart by the states that they reach or by getting stuck
//! (Valmari and Kokkarinen, "Unbounded verification results by finite-state compositional techniques",
//! 1998). A module whose net is that of an earlier one is not explored again, so a recursion costs
//! nothing more once its summaries stop changing.

mod behaviour;
mod interface;
mod level;
mod minimal;
mod scope;
mod summary;

use std::rc::Rc;

use pnc_assemble::Design;
use pnc_core::{Control, Stop};
use pnc_net::Net;

use crate::level::{Level, Open};
use crate::summary::Summary;

/// A small net on which the scenario's properties have the same results. Its runs are not the scenario's.
pub fn condense(design: &Design, control: &Control) -> Result<Net, Stop> {
    scope::check(design)?;
    let interfaces = interface::of_all(design);
    let (mut levels, mut known) = (Vec::new(), Vec::<(Open, Rc<Summary>)>::new());
    for (module, interface) in design.modules.iter().zip(interfaces).take(design.scenario.index()) {
        control.poll()?;
        let mut summarise = |interface| {
            let (open, slots) = Level::new(module, &levels).opened(&interface)?;
            if let Some((_, summary)) = known.iter().rfind(|(earlier, _)| *earlier == open) {
                return Ok((summary.clone(), slots));
            }
            let automaton = minimal::automaton(&behaviour::explore(&open, control)?, control)?;
            let summary = Rc::new(Summary::new(&open, &automaton));
            known.push((open, summary.clone()));
            Ok((summary, slots))
        };
        levels.push(interface.map(&mut summarise).transpose().map_err(|stop| match stop {
            Stop::Beyond(reason) => Stop::beyond(format!("in `{}`, {reason}", module.name)),
            other => other,
        })?);
    }
    Level::new(design.module(design.scenario), &levels).closed()
}
