use serde_json::{Value, json};

use super::{AWKWARD, LOCK, assert_says, elements};
use crate::support::command::Folder;

fn varied() -> Folder {
    Folder::model(
        &LOCK.replace("check usable", "vary keys in 1..=2; measure most: highest(count(busy)); check usable"),
    )
}

#[test]
fn junit_has_a_case_for_each_result_with_its_requirements() {
    let ran = varied().run(&["verify", "model.pns", "--format", "junit"]);
    let all = elements(&ran.out);
    let values = |name: &str, attribute: &str| {
        all.iter()
            .filter(|it| it.name == name)
            .map(|it| it.attributes[attribute].as_str())
            .collect::<Vec<_>>()
    };
    assert_eq!((ran.status, values("testsuite", "name")), (1, vec!["Lock (keys = 1)", "Lock (keys = 2)"]));
    assert_eq!(
        (values("testsuite", "failures"), values("testsuite", "tests")),
        (vec!["0", "1"], vec!["3", "3"])
    );
    assert!(
        values("testcase", "name").contains(&"apart [REQ-7]")
            && values("property", "value").contains(&"REQ-7")
    );
    assert!(all.iter().any(|it| it.name == "failure" && it.text.starts_with("1. enter(t: Thread[")));
    let broken =
        Folder::model("scenario S { check c: p; }").run(&["verify", "model.pns", "--format", "junit"]);
    assert!(
        broken.status == 2
            && elements(&broken.out)
                .iter()
                .any(|it| it.name == "error" && it.attributes["message"].contains("`p`"))
    );
    assert_says(&varied().run(&["states", "model.pns", "--format", "junit"]), 2, &["for verdicts"]);
}

#[test]
fn sarif_points_at_the_check_and_along_its_trace() {
    let sarif = |folder: Folder, command| {
        serde_json::from_str::<Value>(&folder.run(&[command, "model.pns", "--format", "sarif"]).out).unwrap()
    };
    let log = sarif(varied(), "verify");
    let failed: Vec<_> =
        log["runs"][0]["results"].as_array().unwrap().iter().filter(|it| it["kind"] == "fail").collect();
    assert_eq!((&log["version"], failed.len()), (&json!("2.1.0"), 1));
    assert_eq!(
        (&failed[0]["ruleId"], &failed[0]["properties"]["requirements"]),
        (&json!("apart"), &json!(["REQ-7"]))
    );
    assert_eq!(failed[0]["locations"][0]["physicalLocation"]["region"]["startLine"], 9);
    assert_eq!(
        failed[0]["codeFlows"][0]["threadFlows"][0]["locations"][1]["location"]["physicalLocation"]["region"]
            ["startLine"],
        7
    );
    assert_eq!(
        sarif(Folder::model("scenario S { check c: p; }"), "check")["runs"][0]["results"][0]["ruleId"],
        "E0101"
    );
}

#[test]
fn the_page_has_everything_in_it() {
    let page = varied().run(&["verify", "model.pns", "--format", "html"]).out;
    let parts = [
        "<th>REQ-7</th>",
        "href=\"#result-1-0\">fails",
        "id=\"result-1-0\"",
        "Assumptions",
        "No fairness",
        "Coverage",
    ];
    assert!(parts.iter().all(|part| page.contains(part)), "{page}");
    assert!(page.matches("<svg").count() >= 3 && !page.contains("<script") && !page.contains("src="));
}

#[test]
fn names_stay_text_in_every_report() {
    let folder = Folder::with(&[("net.pnml", AWKWARD)]);
    let report = |format| folder.run(&["verify", "net.pnml", "--format", format]).out;
    assert!(
        report("html").contains("&lt;script&gt;")
            && !report("html").contains("<script")
            && !report("html").contains("<b>")
    );
    assert!(elements(&report("junit")).iter().any(|it| it.text == "1. </svg><script>'\\\n"));
}

#[test]
fn a_baseline_lets_only_what_got_worse_fail() {
    let folder = varied();
    folder.run(&["verify", "model.pns", "--format", "json", "-o", "base.json"]);
    let (model, compare) = (folder.read("model.pns"), ["verify", "model.pns", "--baseline", "base.json"]);
    assert_says(&folder.run(&compare), 0, &["0 changes since the baseline"]);
    folder.write("model.pns", model.replace("lock = keys", "lock = keys + 1"));
    assert_says(
        &folder.run(&compare),
        1,
        &["2 changes", "apart [REQ-7] in Lock (keys = 1): holds -> fails", "most in Lock (keys = 1): 1 -> 2"],
    );
    folder.write("model.pns", model.replace("<= 1", "<= 2").replace("check usable: possibly busy(_);", ""));
    assert_says(&folder.run(&compare), 0, &["fails -> holds", "usable in Lock (keys = 2): holds -> gone"]);
    assert_eq!(
        folder.json(&compare)["changes"][0],
        json!({ "run": "Lock (keys = 2)", "name": "apart [REQ-7]", "before": "fails", "now": "holds" })
    );
    folder.write("base.json", "[1]");
    assert_says(&folder.run(&compare), 2, &["not a JSON report"]);
}

#[test]
fn a_baseline_tells_files_of_one_name_apart_and_is_kept() {
    let folder = Folder::with(&[("a/m.pns", LOCK.into()), ("b/m.pns", LOCK.replace("int = 2", "int = 1"))]);
    folder.run(&["verify", "a/m.pns", "b/m.pns", "--format", "json", "-o", "base.json"]);
    folder.write("b/m.pns", LOCK);
    let compare = ["verify", "b/m.pns", "--baseline", "base.json"];
    assert_says(&folder.run(&compare), 1, &["holds -> fails"]);
    let as_text = ["--format", "text", "-o", "base.json"];
    assert_says(&folder.run(&[&compare[..], &as_text].concat()), 2, &["one of the inputs"]);
}

#[test]
fn the_ending_of_a_file_chooses_its_format() {
    let folder = varied();
    for (name, start) in [("out.json", "{"), ("out.HTML", "<!"), ("out.sarif", "{"), ("out.txt", "Lock")] {
        folder.run(&["verify", "model.pns", "-o", name]);
        assert!(folder.read(name).trim_start().starts_with(start), "{}", folder.read(name));
    }
}

#[test]
fn many_checks_of_few_variations_stand_in_rows() {
    let checks: String = (0..8).map(|most| format!("check c{most}: always count(p) <= {most};")).collect();
    let model = format!("param n: int = 0; scenario S {{ place p = n; vary n in [0, 9]; {checks} }}");
    let page = Folder::model(&model).run(&["verify", "model.pns", "--format", "html"]).out;
    let row = page.lines().find(|line| line.starts_with("<tr><td>c7</td>")).unwrap();
    assert!(page.contains("<tr><th>n</th><th>0</th><th>9</th></tr>"), "{page}");
    assert!(row.find("holds").unwrap() < row.find("href=\"#result-1-7\"").unwrap(), "{row}");
}
