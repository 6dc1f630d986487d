//! An export that is read back has the states and the verdicts that the oracle finds for the model.

use std::sync::Arc;

use itertools::Itertools;
use pnc_export::Format;
use pnc_net::Net;
use pnc_portfolio::{Options, Verdict};
use pnc_source::UnitId;

use super::{Exported, readers};
use crate::engines::{reachability_model, temporal_model};
use crate::support::random_net::{Features, Generator};
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, decide, queries};

pub fn any_model(random: &mut fastrand::Rng) -> String {
    if random.bool() { reachability_model(random) } else { temporal_model(random) }
}

/// A plain net with many checks, which use `next` but not `fires`, so that more formats take them.
pub fn formula_model(random: &mut fastrand::Rng) -> String {
    let features = Features { colours: false, data: false, ..Features::any(random) };
    let properties = |generator: &mut Generator| {
        let mut lines = generator.temporal_properties();
        lines.retain(|line| line.starts_with("fair"));
        for number in 0..12 {
            let formula = generator.temporal(2 + number % 2, number % 3 == 0, true);
            lines.push(format!("check c{number}: {};", formula.replace("fires(", "enabled(")));
        }
        lines
    };
    Generator::new(random, features).model(|_| Vec::new(), properties)
}

/// Compares the counts, and gives the verdicts.
fn answers(
    exported: &Exported,
    net: Arc<Net>,
    keeps_firings: bool,
) -> Result<Vec<(String, Verdict)>, String> {
    let mut verdicts = decide(&net, &queries(&net), Options::default(), 1).into_iter().map(|it| it.verdict);
    let Some(Verdict::Counts { states, firings }) = verdicts.next() else {
        return Err("it has no count".into());
    };
    exported.expect_states(states.to_u64().unwrap() as usize)?;
    if let Some(firings) = firings.filter(|firings| keeps_firings && *firings != exported.firings.into()) {
        return Err(format!("{firings} firings instead of {}", exported.firings));
    }
    Ok(net.properties.iter().map(|property| property.origin.name.to_string()).zip(verdicts).collect())
}

fn survives_as_pnml(text: &str, format: Format) -> Result<Tried, String> {
    let Some(exported) = Exported::of(text, format)? else { return Ok(Tried::Skipped) };
    let (imported, mut diagnostics) = pnc_formats::read_pnml(UnitId(1), &exported.files[0].text);
    let mut imported = imported.ok_or_else(|| diagnostics[0].message.clone())?;
    for file in &exported.files[1..] {
        let (properties, found) = pnc_formats::read_contest_formulas(UnitId(2), &file.text, &imported);
        imported.net.properties.extend(properties);
        diagnostics.extend(found);
    }
    if let Some(found) = diagnostics.first() {
        return Err(found.message.clone());
    }
    let pns = pnc_export::to_pns(&imported.net, &imported.types, "model.pnml");
    // PNML has no way to declare a variable that a transition does not use.
    let keeps_firings = format != Format::Pnml;
    exported.expect_verdicts(&answers(&exported, Arc::new(imported.net), keeps_firings)?)?;
    let again =
        compile(&pns).and_then(|net| exported.expect_verdicts(&answers(&exported, net, keeps_firings)?));
    again.map(|()| Tried::Agreed).map_err(|problem| format!("after import, {problem}\n{pns}"))
}

#[test]
fn a_symmetric_net_keeps_states_and_verdicts() {
    for_seeds(160, any_model, |text| survives_as_pnml(text, Format::Pnml));
}

#[test]
fn an_unfolded_net_keeps_states_and_verdicts() {
    for_seeds(80, any_model, |text| survives_as_pnml(text, Format::UnfoldedPnml));
    for_seeds(60, any_model, |text| survives_as_pnml(text, Format::InhibitorPnml));
}

#[test]
fn the_nets_for_tina_lola_and_greatspn_keep_states_and_firings() {
    for (format, as_pns) in readers::ALL {
        for_seeds(50, any_model, |text| {
            let Some(exported) = Exported::of(text, format)? else { return Ok(Tried::Skipped) };
            assert!(exported.files.iter().map(|file| file.ending.to_lowercase()).all_unique());
            answers(&exported, compile(&as_pns(&exported.files[0].text))?, true).map(|_| Tried::Agreed)
        });
    }
}
