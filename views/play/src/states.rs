//! The first states of a net, as a diagram.

use std::collections::HashSet;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_draw::{Diagram, Line, Node, Shape};

use crate::{Game, caption};

/// Breadth first. The game must watch no checks, or their progress would tell equal states apart.
pub fn state_graph(game: &Game, most_states: usize) -> Result<Diagram, Stop> {
    let mut diagram = Diagram { title: format!("The states of {}", game.net.name()), ..Diagram::default() };
    let (mut positions, mut contents) = (IndexSet::from([game.start()]), Vec::new());
    while let Some(position) = positions.get_index(diagram.nodes.len()).cloned() {
        let (moment, from) = (game.look(position)?, diagram.nodes.len());
        let mut node = Node { shape: Shape::State, ..Node::default() };
        (node.name, node.mark) = if from == 0 { ("start".into(), "good") } else { Default::default() };
        let mut ways = Vec::new();
        for firing in &moment.firings {
            let step = game.tell(&moment, firing);
            match game.after(&moment, firing)? {
                Some(next) => ways.push((next, caption(&step))),
                None => (node.name, node.mark) = (format!("{} faults", step.transition), "bad"),
            }
        }
        let wait = moment.ripenings().first().copied().filter(|_| moment.firings.is_empty()).unwrap_or(1);
        ways.extend(
            moment
                .later(wait)
                .filter(|next| *next != moment.position())
                .map(|next| (next, format!("wait {wait}"))),
        );
        if moment.firings.is_empty() && ways.is_empty() {
            (node.name, node.mark) = ("nothing can fire".into(), "bad");
        }
        for (next, label) in ways {
            match positions.len() < most_states || positions.contains(&next) {
                true => diagram.join(from, positions.insert_full(next).0, Line::Flow, &label),
                false => node.mark = "open",
            }
        }
        diagram.add(node);
        let ages = moment.clocks.iter().flat_map(pnc_net::Moment::ages).filter(|(_, age)| *age > 0);
        let ages = ages
            .map(|(clock, age)| format!("{} has waited {age}", game.net.transition_name(clock.transition)));
        contents.push(
            game.tokens(&moment.marking).iter().map(ToString::to_string).chain(ages.unique()).collect_vec(),
        );
    }
    let counts = contents.iter().flatten().counts();
    let constant: HashSet<&String> =
        counts.into_iter().filter(|(_, count)| *count == contents.len()).map(|(it, _)| it).collect();
    for (node, tokens) in diagram.nodes.iter_mut().zip(&contents) {
        node.details = tokens.iter().filter(|it| !constant.contains(it)).cloned().collect();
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
