//! Random runs, saved traces and replay on random nets, against the oracle.

use itertools::Itertools;
use pnc_driver::report::Verdict;
use pnc_net::State;
use pnc_play::{Ending, Game, Play, Reading, Runs};

use crate::support::command::Folder;
use crate::support::oracle::Graph;
use crate::support::random_net::{Features, Generator};
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{control, load};

fn model(random: &mut fastrand::Rng) -> String {
    let (features, is_temporal) = (Features::any(random), random.bool());
    let properties = |it: &mut Generator| {
        if is_temporal { it.temporal_properties() } else { it.reachability_properties() }
    };
    Generator::new(random, features).model(|_| Vec::new(), properties)
}

#[test]
fn what_random_runs_settle_is_what_the_oracle_says() {
    for_seeds(80, model, |text| {
        let (db, loaded) = load(text);
        let Some(net) = loaded.subjects.first().map(|subject| subject.net(&db)) else {
            return Ok(Tried::Skipped);
        };
        let Some(graph) = Graph::of(&net, 200) else { return Ok(Tried::Skipped) };
        let checks = net.properties.iter().cloned().chain([pnc_net::Property::in_range()]).collect_vec();
        let game = Game::new(net.clone(), &loaded.sources, &checks)?;
        let (outcomes, _) =
            pnc_play::simulate(&game, Runs { count: 60, steps: 20, seed: 1, has_noise: true }, &control(1));
        for (check, outcome) in checks.iter().zip(outcomes) {
            let Ok(pnc_portfolio::Verdict::Truth(truth)) = graph.verdict(&check.formula) else { continue };
            if outcome.verdict == Some(if truth { Verdict::Fails } else { Verdict::Holds }) {
                return Err(format!("`{}` is {truth}", outcome.name));
            } else if outcome.name == "alive"
                && !truth
                && graph.markings.len() <= 3
                && outcome.trace.is_none()
            {
                return Err("the deadlock was not found".into());
            }
            outcome
                .trace
                .iter()
                .try_for_each(|trace| Play::new(&game).unwrap().follow(trace))
                .map_err(|lost| lost.to_string())?;
        }
        Ok(Tried::Agreed)
    });
}

#[test]
fn replay_follows_a_run_of_the_oracle_and_no_step_that_it_lacks() {
    let folder = Folder::model("");
    for_seeds(60, model, |text| {
        let (db, loaded) = load(text);
        let Some(net) = loaded.subjects.first().map(|subject| subject.net(&db)) else {
            return Ok(Tried::Skipped);
        };
        let Some(graph) = Graph::of(&net, 200) else { return Ok(Tried::Skipped) };
        // Only names are recorded, so the model may be in any state that they lead to.
        let (mut random, mut states, mut names) =
            (fastrand::Rng::with_seed(text.len() as u64), vec![0], Vec::new());
        while names.len() < 8 && !states.is_empty() {
            let marking = &graph.markings[states[0]];
            let enabled = random.choice(State::new(&net, marking).firings().unwrap()).map(|it| it.transition);
            let fired = enabled
                .filter(|_| random.u8(..6) > 0)
                .or(random.choice(net.transition_ids().collect_vec()))
                .unwrap();
            let edges = states
                .iter()
                .flat_map(|&state| &graph.edges[state])
                .filter(|(firing, _)| firing.transition == fired);
            states = edges.map(|(_, to)| *to).unique().collect();
            names.push(net.transition_name(fired));
        }
        folder.write("run.csv", format!("transition\n{}\n", names.join("\n")));
        let game = Game::new(net.clone(), &loaded.sources, &[])?;
        match pnc_play::replay(&game, &folder.path().join("run.csv"), &Reading::default(), &control(1))?
            .ending
        {
            Ending::Followed if !states.is_empty() => Ok(Tried::Agreed),
            Ending::Lost { line, .. } if states.is_empty() && line == names.len() as u64 + 1 => {
                Ok(Tried::Agreed)
            }
            _ => Err(format!("{names:?} can lead to {} states", states.len())),
        }
    });
}
