//! `pnc races`.

use super::result;
use crate::support::command::Folder;

#[test]
fn a_race_is_an_update_that_no_order_explains() {
    for (update, finding) in [
        ("let m = n; n = m + 1;", Some("is 2, but it is 3 if the two take turns")),
        ("if n > 0 { n = n - 1; }", Some("faults, but it is 0 if the two take turns")),
        (
            "lock(); let m = n; held = false; lock(); n = m + 1; held = false;",
            Some("is 2, but it is 3 if the two take turns"),
        ),
        (
            "if n < 2 { atomic { n = n + 1; assert n < 3; } }",
            Some("breaks a clause, but it is 2 if the two take turns"),
        ),
        ("let m = n; ask(); n = m + 1;", Some("is 2, but it is 3 if the two take turns")),
        ("lock(); let m = n; ask(); n = m + 1; held = false;", None),
        ("atomic { let m = n; n = m + 1; }", None),
        ("lock(); let m = n; n = m + 1; held = false;", None),
        ("if n > 0 { n = 2; }", None),
    ] {
        let folder = Folder::model(&format!(
            "component Shared {{
                var n: 0..=3 = 1;
                var held: bool = false;
                provides lock() {{ atomic {{ select {{ when not held {{ held = true; }} }} }} }}
                var asked: bool = false;
                provides ask() {{ asked = true; select {{ when not asked {{}} }} }}
                run clerk {{ loop {{ select {{ when asked {{ asked = false; }} }} }} }}
                provides update() {{ {update} }}
                for _i in 0..2 {{ run {{ update(); }} }}
            }}
            scenario Two {{ instance shared = Shared; }}"
        ));
        let report = folder.json(&["races", "model.pns"]);
        let race = result(&report, 0, "no race on shared.n");
        assert_eq!(
            (race["explanation"]["finding"].as_str(), race["other_trace"].is_object()),
            (finding, finding.is_some()),
            "{update}"
        );
        assert_eq!(folder.run(&["races", "model.pns"]).status, i32::from(finding.is_some()), "{update}");
    }
}
