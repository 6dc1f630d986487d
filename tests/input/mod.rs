//! Input that is broken, too large, or saved in another way gets the right result or a message.

mod fuzz;
mod grammar;
mod limits;
mod mutation;
mod saving;

use crate::support::command::{Folder, Ran};

const TANK: &str = "type Level = real 0.0..=2.0 step 0.5;
type Valve = enum { Süd, Nord };
fn inflow(valve: Valve, level: Level) -> Level round up interpolate \"inflow.csv\";
scenario Tank {
    place level: Level = [0.0];
    transition rise(valve: Valve) { take level(l); when l < 1.5; put level(l + inflow(valve, l)); delay 1..=2; }
    check low: always forall level(l) => l < 2.0;
}
";
const INFLOW: &str = "valve,level,inflow\nSüd,0,0.5\nSüd,2,0.25\nNord,0,1.0\nNord,2,0.75\n";
const RECORDING: &str = "time,transition,valve\n1,rise,Nord\n3,rise,Süd\n";
const NET: &str = "<pnml><net id='n'>
<place id='Süd'><initialMarking><text>2</text></initialMarking></place>
<transition id='t'/><arc source='Süd' target='t'/>
</net></pnml>
";
const FORMULAS: &str = "<property-set><property><id>most</id>
<formula><place-bound><place>Süd</place></place-bound></formula>
</property></property-set>
";
const CLUSTER: &str = "format = 1\nworkers = ['127.0.0.1:0']\nsecret_file = 'secret'\ntimeout = 30\n";

/// Each kind of file that is read, with a command that reads it.
const READERS: &[(&str, &str)] = &[
    ("model.pns", "verify model.pns"),
    ("inflow.csv", "verify model.pns"),
    ("pnc.toml", "verify user.pns"),
    ("shelf/parts.pns", "verify user.pns"),
    ("net.pnml", "verify net.pnml formulas.xml"),
    ("formulas.xml", "verify net.pnml formulas.xml"),
    ("run.csv", "replay model.pns run.csv"),
    ("run.jsonl", "replay model.pns run.jsonl"),
    ("traces/Tank-low.json", "replay model.pns traces/Tank-low.json"),
    ("report.json", "verify model.pns --baseline report.json"),
];

/// A folder with a sound file of each kind.
fn samples() -> Folder {
    let folder = Folder::with(&[
        ("model.pns", TANK),
        ("inflow.csv", INFLOW),
        ("pnc.toml", "format = 1\nlibraries = ['shelf']\n"),
        ("shelf/parts.pns", "const GRÖSSE = 3;\n"),
        ("user.pns", "use parts::*; scenario S { measure size: GRÖSSE; }"),
        ("net.pnml", NET),
        ("formulas.xml", FORMULAS),
        ("run.csv", RECORDING),
        ("run.jsonl", "{\"time\":1,\"transition\":\"rise\",\"valve\":\"Süd\"}\n"),
        ("cluster.toml", CLUSTER),
        ("secret", "a secret for\nthe tests alone\n"),
    ]);
    assert_eq!(run(&folder, "verify model.pns --save-traces traces --format json -o report.json").status, 1);
    folder
}

fn run(folder: &Folder, command: &str) -> Ran {
    folder.run(&command.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn assert_refused(ran: &Ran, cause: &str) {
    assert!(
        ran.status == 2 && ran.err.contains(cause),
        "status {}, without `{cause}`: {}",
        ran.status,
        ran.err
    );
}
