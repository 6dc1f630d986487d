//! The best strategy for a measure, in the user's names.

use std::sync::Arc;

use itertools::Itertools;
use pnc_analysis::Database;
use pnc_chance::{Row, Strategy};
use pnc_core::{Control, Resources, Stop};
use pnc_export::File;
use pnc_net::{Bag, Firing, Net, PlaceId, Type};
use pnc_source::Diagnostic;

use crate::Loaded;
use crate::exchange::only_subject;
use crate::load::usage_error;
use crate::properties::selects;

fn best(net: &Arc<Net>, measure: &str, control: &Control) -> Result<Strategy, Stop> {
    let named = net.properties.iter().filter(|property| selects(measure, &net.path(&property.origin)));
    let found = named.exactly_one().map_err(|_| Stop::beyond("that is not the name of exactly one measure"));
    found.and_then(|property| Strategy::best_for(net, &property.formula, control)).map_err(
        |stop| match stop {
            Stop::Beyond(why) => Stop::beyond(format!("there is no strategy for `{measure}`: {why}")),
            other => other,
        },
    )
}

/// The net in which the controller follows the best strategy for a measure.
pub fn imposed(net: &Arc<Net>, measure: &str, control: &Control) -> Result<Arc<Net>, Stop> {
    best(net, measure, control)?.closed_loop().map(Arc::new)
}

/// The strategy of the one net that was loaded: as CSV for all markings, or as text for those that it visits.
pub fn strategy(
    db: &Database,
    loaded: &Loaded,
    measure: &str,
    as_csv: bool,
    resources: &Arc<Resources>,
) -> (Vec<File>, Vec<Diagnostic>) {
    let written = only_subject(loaded).and_then(|subject| {
        let found = best(&subject.net(db), measure, &Control::new(resources, resources.threads()));
        let Strategy { net, rows } = found.map_err(|stop| usage_error(stop.to_string()))?;
        let changing = net.place_ids().zip(net.constant_places()).filter(|(_, constant)| !constant);
        let places = changing.map(|(place, _)| place).collect_vec();
        Ok(match as_csv {
            true => File { ending: "csv".into(), text: table(&net, &places, &rows) },
            false => File { ending: "txt".into(), text: listing(&net, &places, measure, &rows) },
        })
    });
    written.map_or_else(|error| (Vec::new(), vec![error]), |file| (vec![file], Vec::new()))
}

fn decision(net: &Net, firing: Option<&Firing>) -> String {
    let Some(Firing { transition, binding, .. }) = firing else { return "(chance)".into() };
    let variables =
        net.transition(*transition).rule.variables.iter().zip(binding).filter(|(it, _)| !it.name.is_empty());
    let values = variables
        .filter_map(|(it, value)| Some(format!("{}: {}", it.name, it.ty.show(value.as_ref()?))))
        .join(", ");
    net.transition_name(*transition) + &if values.is_empty() { values } else { format!("({values})") }
}

fn tokens(bag: &Bag, show: impl Fn(&pnc_net::Value) -> String) -> impl Iterator<Item = String> {
    bag.iter().map(
        move |(token, count)| if count == 1 { show(token) } else { format!("{count} of {}", show(token)) },
    )
}

fn listing(net: &Net, places: &[PlaceId], measure: &str, rows: &[Row]) -> String {
    let line = |row: &Row| {
        let of_place = |&place: &PlaceId| {
            tokens(row.marking.bag(place), move |token| {
                net.place_name(place) + &net.place(place).ty.show_token(token)
            })
        };
        let marking = places.iter().flat_map(of_place).join(", ");
        format!("  {marking}\n    -> {}  ({})\n", decision(net, row.decision.as_ref()), row.figure)
    };
    let lines = rows.iter().filter(|row| row.may_decide && row.is_visited).map(line).join("");
    format!("{measure} is {} with these decisions:\n\n{lines}", rows[0].figure)
}

fn table(net: &Net, places: &[PlaceId], rows: &[Row]) -> String {
    let headings =
        places.iter().map(|&place| net.place_name(place)).chain(["(decision)".into(), "(value)".into()]);
    let record = |row: &Row| {
        let cell = |&place: &PlaceId| match (&net.place(place).ty, row.marking.bag(place)) {
            (Type::Unit, bag) => bag.total().to_string(),
            (ty, bag) => tokens(bag, |token| ty.show(token)).join(", "),
        };
        places
            .iter()
            .map(cell)
            .chain([decision(net, row.decision.as_ref()), row.figure.to_string()])
            .collect_vec()
    };
    let decisions = rows.iter().filter(|row| row.may_decide).map(record);
    crate::sheet::csv([headings.collect_vec()].into_iter().chain(decisions))
}
