//! A run on a straight road, as the files of a SUMO simulation.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_draw::{Axis, Markup, markup};
use pnc_driver::Written;
use pnc_net::{Type, Value};

use crate::{Play, Plotting};

/// SUMO's usual width of a lane, and length of a car.
const LANE_WIDTH: f64 = 3.2;
const CAR_LENGTH: f64 = 5.0;

/// A file with this in it may be replaced by the next export.
pub const SIGNATURE: &str = "Written by pnc trace";

struct Vehicle {
    id: String,
    lane: usize,
    position: f64,
    speed: f64,
}

/// A time, and the vehicles at its end.
type Frame = (f64, Vec<Vehicle>);

/// The floating-car data, and then the road, the departures, a configuration and a player, for files that start with `stem`.
pub fn sumo_files(play: &Play, plotting: &Plotting, stem: &str) -> Result<Vec<Written>, String> {
    let (frames, lanes) = frames(play, plotting)?;
    let vehicles = || frames.iter().flat_map(|(_, vehicles)| vehicles);
    if vehicles().any(|it| it.position < 0.0 || it.speed < 0.0) {
        return Err("SUMO has no position or speed below zero".into());
    }
    let length = vehicles().map(|it| it.position + it.speed).fold(0.0, f64::max) + 2.0 * CAR_LENGTH;
    let limit = vehicles().map(|it| it.speed).fold(1.0, f64::max);
    let offset = |lane: usize| (lane as f64 + 0.5 - lanes as f64) * LANE_WIDTH;
    let timestep = |(time, vehicles): &Frame| {
        let vehicles = vehicles.iter().map(|it| {
            markup!(
                "    <vehicle id=\"{0}\" x=\"{1}\" y=\"{2}\" angle=\"90\" type=\"car\" speed=\"{3}\" pos=\"{1}\" lane=\"road_{4}\" slope=\"0\"/>\n",
                it.id,
                it.position.to_string(),
                offset(it.lane),
                it.speed.to_string(),
                it.lane
            )
        });
        markup!("  <timestep time=\"{}\">\n{}  </timestep>\n", time.to_string(), vehicles.collect::<Markup>())
    };
    let fcd = markup!("<fcd-export>\n{}</fcd-export>\n", frames.iter().map(timestep).collect::<Markup>());
    let lane = |lane: usize| {
        let (y, limit) = (offset(lane), limit.to_string());
        markup!(
            "    <lane id=\"road_{0}\" index=\"{0}\" speed=\"{1}\" length=\"{2}\" shape=\"0,{3} {2},{3}\"/>\n",
            lane,
            limit,
            length,
            y
        )
    };
    let net = markup!(
        r#"<net version="1.16">
  <location netOffset="0,0" convBoundary="0,0,{0},0" origBoundary="0,0,{0},0" projParameter="!"/>
  <edge id="road" from="start" to="end">
{1}  </edge>
  <junction id="start" type="dead_end" x="0" y="0" incLanes="" intLanes="" shape="0,0 0,{3}"/>
  <junction id="end" type="dead_end" x="{0}" y="0" incLanes="{2}" intLanes="" shape="{0},{3} {0},0"/>
</net>
"#,
        length,
        (0..lanes).map(lane).collect::<Markup>(),
        (0..lanes).map(|lane| format!("road_{lane}")).join(" "),
        -(lanes as f64) * LANE_WIDTH
    );
    let departures = frames
        .iter()
        .flat_map(|(time, vehicles)| vehicles.iter().map(move |it| (time, it)))
        .unique_by(|(_, it)| &it.id);
    let departures = departures.map(|(time, it)| {
        markup!(
            "  <vehicle id=\"{}\" type=\"car\" route=\"along\" depart=\"{}\" departLane=\"{}\" departPos=\"{}\" departSpeed=\"{}\" insertionChecks=\"none\"/>\n",
            it.id,
            time.to_string(),
            it.lane,
            it.position.to_string(),
            it.speed.to_string()
        )
    });
    let routes = markup!(
        "<routes>\n  <vType id=\"car\" length=\"{}\" speedDev=\"0\"/>\n  <route id=\"along\" edges=\"road\"/>\n{}</routes>\n",
        CAR_LENGTH,
        departures.collect::<Markup>()
    );
    let configuration = markup!(
        "<configuration>\n  <input>\n    <net-file value=\"{0}.net.xml\"/>\n    <route-files value=\"{0}.rou.xml\"/>\n  </input>\n</configuration>\n",
        stem
    );
    let files = [("xml", fcd), ("net.xml", net), ("rou.xml", routes), ("sumocfg", configuration)];
    let file = |(ending, text): (&str, Markup)| Written {
        ending: ending.into(),
        text: format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- {SIGNATURE} -->\n{text}"),
    };
    let player =
        Written { ending: "py".into(), text: format!("# {SIGNATURE}\n{}", include_str!("sumo_player.py")) };
    Ok(files.map(file).into_iter().chain([player]).collect())
}

/// With the number of lanes.
fn frames(play: &Play, plotting: &Plotting) -> Result<(Vec<Frame>, usize), String> {
    let help = "say where the vehicles are, as in `--values 'road.at(id, lane, pos, speed)'`; `lane` and `speed` may be left out";
    let [pattern] = &plotting.patterns[..] else { return Err(help.into()) };
    let column = |wanted: &str| pattern.names.iter().position(|(name, ..)| name == wanted);
    let (Some(id), Some(position), lane, speed) =
        (column("id"), column("pos"), column("lane"), column("speed"))
    else {
        return Err(help.into());
    };
    let ty = |column: usize| &pattern.names[column].2;
    if [Some(position), speed].into_iter().flatten().any(|column| !ty(column).is_number()) {
        return Err("`pos` and `speed` must be numbers".into());
    }
    let lanes = lane
        .map_or(Some(1), |lane| ty(lane).size())
        .filter(|&lanes| lanes <= 100)
        .ok_or("`lane` has more than 100 values")?;
    let number = |row: &[Value], column: usize| Axis::position(&Type::Real, &row[column]);
    let times = play.times(&plotting.ticks).0;
    let lasts = (0..times.len()).filter(|&at| times.get(at + 1) != Some(&times[at]));
    // A vehicle that has left and comes back is another one to SUMO. With the last frame of each, and its trips.
    let (mut frames, mut trips) = (Vec::new(), IndexMap::<Value, (usize, usize)>::new());
    for (frame, at) in lasts.enumerate() {
        let mut vehicles = Vec::new();
        for (row, _) in pattern.rows(&play.game.net, &play.moments[at].marking) {
            let (last, trip) = trips.entry(row[id].clone()).or_insert((frame, 0));
            (*last, *trip) = (frame, *trip + usize::from(*last + 1 < frame));
            let name = ty(id).show(&row[id]).replace(|it: char| !it.is_alphanumeric(), "");
            vehicles.push(Vehicle {
                id: format!("{name}.{trip}"),
                lane: lane.and_then(|lane| ty(lane).index_of(&row[lane])).unwrap_or(0) as usize,
                position: number(&row, position),
                speed: speed.map_or(0.0, |speed| number(&row, speed)),
            });
        }
        if let Some(twice) = vehicles.iter().map(|it| &it.id).duplicates().next() {
            return Err(format!("two tokens have the `id` of {twice} at once"));
        }
        frames.push((times[at], vehicles));
    }
    Ok((frames, lanes as usize))
}
