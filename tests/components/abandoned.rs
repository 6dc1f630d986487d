//! What is reported when the command stops waiting for a search that is still under way.

use std::time::Duration;

use pnc_driver::report::Verdict;
use pnc_driver::{Campaign, Comparison, Database, Job, Limits, Options, Purpose, Request, Resources, Stop};

use crate::support::command::Folder;

/// Neither search comes to an end on it.
const ENDLESS: &str = "
    module Counter { place n; pub transition up { put n; } }
    component Shared {
        var a: 0..=2 = 0;
        var b: 0..=2 = 0;
        for _i in 0..2 { run { a = a + 1; b = b + 1; } }
    }
    scenario Both { instance shared = Shared; place n; transition up { put n; } }";

/// The names of the results, which must all be unknown.
fn abandoned(job: Job, purpose: Purpose) -> Vec<String> {
    let folder = Folder::model(ENDLESS);
    let request = Request { files: vec![folder.path().join("model.pns")], purpose, ..Request::default() };
    // The limit ends the wait only if the results are never listed.
    let limits = Limits { time: Some(Duration::from_secs(60)), ..Limits::default() };
    let campaign = &Campaign::new(Resources::new(limits));
    let report = std::thread::scope(|scope| {
        let work = scope.spawn(move || {
            let db = Database::default();
            let loaded = pnc_driver::load(&db, request);
            campaign.run(&db, &loaded, job, Options::default());
        });
        while !work.is_finished() && campaign.report().outcomes().next().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        campaign.abandon(&Stop::Interrupted);
        let report = campaign.report().clone();
        campaign.resources.interrupt();
        report
    });
    for outcome in report.outcomes() {
        let found = (outcome.verdict, outcome.reason.as_deref());
        assert_eq!(found, (Some(Verdict::Unknown), Some("the run was interrupted")), "{}", outcome.name);
    }
    report.outcomes().map(|outcome| outcome.name.clone()).collect()
}

#[test]
fn each_variable_has_an_unknown_race() {
    assert_eq!(abandoned(Job::Races, Purpose::Scenarios), ["no race on shared.a", "no race on shared.b"]);
}

#[test]
fn each_part_of_a_refinement_is_unknown() {
    let comparison = Comparison { detailed: "Counter".into(), abstracted: "Counter".into(), deadlocks: true };
    assert_eq!(abandoned(Job::Verify, Purpose::Comparison(comparison)), ["traces", "deadlocks"]);
}
