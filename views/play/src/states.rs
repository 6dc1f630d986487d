//! The first states of a net, as a diagram.

use std::collections::HashSet;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_draw::{Diagram, Line, Node, Shape};
use pnc_net::Number;

use crate::Game;
use crate::clocks::Clocks;
use crate::game::Moment;
use crate::words::Surroundings;

/// With more firings than these, a label has no room for the binding.
const MOST_BINDINGS: usize = 40;

/// Breadth first. The game must watch no checks, or their progress would tell equal states apart.
pub fn state_graph(game: &Game, most_states: usize) -> Result<Diagram, Stop> {
    let (around, mut start) = (Surroundings::of(&game.net), game.start());
    let title = around.title(&format!("The states of {}", game.net.name()));
    let mut diagram = Diagram { title, ..Diagram::default() };
    if start.clocks.take_if(|clocks| clocks.timed().is_none()).is_some() {
        diagram.notes.push("The delays are left out, and may rule out some of these firings.".into());
    }
    let (mut positions, mut contents, mut steps) = (IndexSet::from([start]), Vec::new(), Vec::new());
    while let Some(position) = positions.get_index(diagram.nodes.len()).cloned() {
        let (moment, from) = (game.look(position)?, diagram.nodes.len());
        let mut node = Node { shape: Shape::State, ..Node::default() };
        (node.name, node.mark) = if from == 0 { ("start".into(), "good") } else { Default::default() };
        let mut ways = Vec::new();
        for firing in &moment.firings {
            let step = game.tell(&moment, firing);
            match game.after(&moment, firing)? {
                Some(next) => {
                    ways.push((next, around.within(&step.transition), step.binding.values().join(", ")))
                }
                None => (node.name, node.mark) = (format!("{} faults", step.transition), "bad"),
            }
        }
        let wait = moment.next_ripening().filter(|_| moment.firings.is_empty()).unwrap_or(Number::ONE);
        ways.extend(
            moment
                .later(&wait)
                .filter(|next| *next != moment.position())
                .map(|next| (next, format!("wait {wait}"), String::new())),
        );
        if moment.firings.is_empty() && ways.is_empty() {
            (node.name, node.mark) = ("nothing can fire".into(), "bad");
        }
        for (next, name, binding) in ways {
            match positions.len() < most_states || positions.contains(&next) {
                true => steps.push((from, positions.insert_full(next).0, name, binding)),
                false => node.mark = "open",
            }
        }
        diagram.add(node);
        contents.push(facts(game, &moment).map(|fact| around.within(&fact)).unique().collect_vec());
    }
    let has_room = steps.len() <= MOST_BINDINGS;
    for (from, to, name, binding) in steps {
        let label = if has_room && !binding.is_empty() { format!("{name}({binding})") } else { name };
        diagram.join(from, to, Line::Flow, &label);
    }
    let counts = contents.iter().flatten().counts();
    let constant: HashSet<&String> =
        counts.iter().filter(|(_, count)| **count == contents.len()).map(|(it, _)| *it).collect();
    for (node, tokens) in diagram.nodes.iter_mut().zip(&contents) {
        node.details = tokens.iter().filter(|it| !constant.contains(it)).cloned().collect();
        if node.details.len() > pnc_draw::STATE_LINES {
            // What sets it apart must not be cut off.
            node.details.sort_by_key(|it| counts[it]);
        }
    }
    if !constant.is_empty() {
        let tokens = pnc_source::abridged(constant.into_iter().sorted().cloned());
        diagram.notes.push(pnc_draw::shortened(&format!("In all of them: {tokens}"), 120));
    }
    if diagram.nodes.iter().any(|node| node.mark == "open") {
        diagram
            .notes
            .push(format!("These are the first {most_states} states. A dashed one has further successors."));
    }
    Ok(diagram.folded(usize::MAX))
}

/// Its tokens, where its `run` blocks stand, and the ages of its clocks.
fn facts<'a>(game: &'a Game, moment: &'a Moment) -> impl Iterator<Item = String> + 'a {
    let threads = game.net.narration.iter().flat_map(|it| &it.threads).filter_map(|thread| {
        let (stop, _) = moment.marking.bag(thread.counter).iter().next()?;
        let location = game.teller().location(thread.stops.get(stop.position() as usize)?.span)?;
        Some(format!("{} at line {}", thread.name, location.line))
    });
    let ages = moment.clocks.iter().filter_map(Clocks::timed).flat_map(pnc_net::Moment::ages);
    let ages = ages
        .filter(|(_, age)| *age > 0)
        .map(|(clock, age)| format!("{} has waited {age}", game.net.transition_name(clock.transition)));
    game.tokens(&moment.marking).into_iter().map(|tokens| tokens.to_string()).chain(threads).chain(ages)
}
