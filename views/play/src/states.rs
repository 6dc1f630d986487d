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
        let mut is_open = false;
        for firing in &moment.firings {
            let step = game.tell(&moment, firing);
            match game.after(&moment, firing)? {
                None => (node.name, node.mark) = (format!("{} faults", step.transition), "bad"),
                Some(next) if positions.len() < most_states || positions.contains(&next) => {
                    diagram.join(from, positions.insert_full(next).0, Line::Flow, &caption(&step))
                }
                Some(_) => is_open = true,
            }
        }
        if moment.firings.is_empty() {
            (node.name, node.mark) = ("nothing can fire".into(), "bad");
        }
        diagram.add(Node { mark: if is_open { "open" } else { node.mark }, ..node });
        contents.push(game.tokens(&moment.marking).iter().map(ToString::to_string).collect_vec());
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
