//! Other tools must find the oracle's answers in an export. A test passes at once if its tool is not on `PATH`.

use std::process::Command;

use pnc_export::Format;
use pnc_portfolio::Verdict;

use super::random::{any_model, formula_model};
use super::{Exported, is_claim_of};
use crate::support::command::Folder;
use crate::support::seeds::{Tried, for_seeds};

/// The verifier for a longer one takes minutes to compile.
const LONGEST_PROMELA: usize = 50_000;

fn is_installed(program: &str) -> bool {
    let found =
        Command::new("sh").args(["-c", &format!("command -v {program}")]).output().unwrap().status.success();
    if !found {
        println!("{program} is not installed");
    }
    found
}

fn folder_of(exported: &Exported) -> Folder {
    let folder = Folder::with(&[] as &[(&str, &str)]);
    exported.files.iter().for_each(|file| folder.write(&format!("net.{}", file.ending), &file.text));
    folder
}

/// What a shell command prints.
fn run(folder: &Folder, command: &str) -> String {
    let output = Command::new("sh").args(["-c", command]).current_dir(folder.path()).output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
}

fn word_after<'a>(text: &'a str, start: &str) -> Result<&'a str, String> {
    let word = text.split_once(start).and_then(|(_, rest)| rest.split_whitespace().next());
    word.ok_or_else(|| format!("`{start}` is not in:\n{text}"))
}

/// A number, or one of the tool's words for false and true.
fn verdict(answer: &str, truths: [&str; 2]) -> Verdict {
    match truths.contains(&answer) {
        true => Verdict::Truth(answer == truths[1]),
        false => Verdict::Value(pnc_net::Number::parse(answer)),
    }
}

fn spin_agrees(text: &str) -> Result<Tried, String> {
    let Some(exported) = Exported::of(text, Format::Promela)? else { return Ok(Tried::Skipped) };
    let (folder, model) = (folder_of(&exported), &exported.files[0].text);
    if model.len() > LONGEST_PROMELA {
        return Ok(Tried::Skipped);
    }
    let verifier = "spin -o2 -a net.pml && cc -w -DNOREDUCE -DVECTORSZ=65536 -o pan pan.c";
    let names = model
        .lines()
        .filter_map(|line| line.strip_prefix("ltl check_").or(line.strip_prefix("never check_")));
    let (built, mut claims) = (run(&folder, verifier), Vec::new());
    for name in names.map(|rest| rest.split_once(' ').unwrap().0) {
        let output = run(&folder, &format!("./pan -w16 -m100000 -a -N check_{name}")) + &built;
        claims.push((name.to_string(), Verdict::Truth(word_after(&output, "errors: ")? == "0")));
    }
    exported.expect_verdicts(&claims)?;
    let alone = pnc_export::export(
        &crate::support::compile(text)?,
        &[],
        Format::Promela,
        &crate::support::control(1),
    );
    folder.write("net.pml", &alone.0[0].text);
    let output = run(&folder, &format!("{verifier} && ./pan -w16 -E"));
    let count = output.split_once(" states, stored").and_then(|(before, _)| before.split_whitespace().last());
    exported.expect_states(count.ok_or(&output)?.parse().unwrap()).map(|()| Tried::Agreed)
}

#[test]
fn spin_finds_the_same_states_and_verdicts() {
    if is_installed("spin") {
        for_seeds(4, any_model, spin_agrees);
    }
}

/// Its plain search, without the reductions that would change the count. Its colour fixpoint loses the
/// bindings of `take p(High), p(x)`.
const VERIFYPN: &str =
    "verifypn --disable-cfp -n -r 0 -R 0 -q 0 -p --disable-partitioning --disable-symmetry-vars";

fn tapaal_agrees(text: &str, format: Format) -> Result<Tried, String> {
    let Some(exported) = Exported::of(text, format)? else { return Ok(Tried::Skipped) };
    let (folder, mut claims) = (folder_of(&exported), Vec::new());
    let output = run(&folder, &format!("{VERIFYPN} -e net.pnml"));
    exported.expect_states(word_after(&output, "STATE_SPACE STATES ")?.parse().unwrap())?;
    for file in &exported.files[1..] {
        let logic = if file.ending == "ltl.xml" { "-ltl --ltl-por none" } else { "" };
        for (number, name) in
            file.text.split("<id>").skip(1).map(|rest| rest.split_once('<').unwrap().0).enumerate()
        {
            let output =
                run(&folder, &format!("{VERIFYPN} {logic} -x {} net.pnml net.{}", number + 1, file.ending));
            // It forgets a coloured transition that has no binding.
            if format == Format::Pnml && output.contains("Unable to resolve colored identifier") {
                return Ok(Tried::Skipped);
            }
            let answer = word_after(&output, &format!("FORMULA {name} "))?;
            claims.push((name.to_string(), verdict(answer, ["FALSE", "TRUE"])));
        }
    }
    exported.expect_verdicts(&claims).map(|()| Tried::Agreed)
}

#[test]
fn tapaal_finds_the_same_states_and_verdicts() {
    if is_installed("verifypn") {
        for format in [Format::Pnml, Format::UnfoldedPnml, Format::InhibitorPnml] {
            for_seeds(12, any_model, |text| tapaal_agrees(text, format));
        }
    }
}

/// Its names are words of LoLA or GreatSPN, or would end a comment. One transition has no arcs.
const AWKWARD: &str = "scenario `S */ *b` {
    place AG = 2;
    place en;
    place `deadlock`;
    transition PLACE { take AG; put en; }
    transition oo { take 2 of en; put `deadlock`; }
    transition idle {}
    check ends: possibly `deadlock`;
    check U: always possibly count(AG) == 0;
    check F: always count(en) < 2;
    measure bounds: highest(count(en) + count(`deadlock`));
}";

/// Without `--nolog`, LoLA may send statistics to its makers. Its translation of LTL may not end.
const LOLA: &str = "timeout 20 lola --nolog net.lola";

fn lola_agrees(text: &str) -> Result<Tried, String> {
    let Some(mut exported) = Exported::of(text, Format::Lola)? else { return Ok(Tried::Skipped) };
    let (folder, mut claims) = (folder_of(&exported), Vec::new());
    let output = run(&folder, &format!("{LOLA} --check=full --stubborn=off"));
    if !output.contains(&format!(" {} markings, {} edges", exported.states, exported.firings)) {
        return Err(format!(
            "there are {} states and {} firings:\n{output}",
            exported.states, exported.firings
        ));
    }
    for name in exported.files.iter().filter_map(|file| file.ending.strip_suffix(".formula")) {
        let output = run(&folder, &format!("{LOLA} -f net.{name}.formula --json={name}.json"));
        // LoLA 2.0 is wrong about some LTL formulas, so it only has to read them.
        if output.contains("checking LTL") {
            exported.verdicts.retain(|(check, _)| !is_claim_of(name, check));
            continue;
        }
        // The lines that its processes print may run into each other.
        let report: serde_json::Value = folder.read(&format!("{name}.json")).parse().map_err(|_| output)?;
        let answer = report["analysis"]["result"].to_string();
        claims.push((name.to_string(), verdict(&answer, ["false", "true"])));
    }
    exported.expect_verdicts(&claims).map(|()| Tried::Agreed)
}

#[test]
fn lola_finds_the_same_states_and_verdicts() {
    if is_installed("lola") {
        assert!(matches!(lola_agrees(AWKWARD).unwrap(), Tried::Agreed));
        for_seeds(20, any_model, lola_agrees);
        for_seeds(6, formula_model, lola_agrees);
    }
}

fn greatspn_agrees(text: &str) -> Result<Tried, String> {
    let Some(exported) = Exported::of(text, Format::GreatSpn)? else { return Ok(Tried::Skipped) };
    let check = if exported.files.iter().any(|file| file.ending == "ctl") { "-C" } else { "" };
    // Its usual choice of a variable order crashes if no transition leads from one place to another.
    let output = run(&folder_of(&exported), &format!("timeout 20 RGMEDD5 net -FR {check} || echo status $?"));
    // It guesses ever higher bounds for some nets with priorities.
    if output.contains("status 124") {
        return Ok(Tried::Skipped);
    }
    exported.expect_states(word_after(&output, "Cardinality(RS):")?.parse().unwrap())?;
    let claim = |report: &str| {
        let answer = verdict(word_after(report, "Evaluation: ")?, ["false", "true"]);
        Ok((word_after(report, "")?.to_string(), answer))
    };
    let claims: Result<Vec<_>, String> = output.split("Formula: ").skip(1).map(claim).collect();
    exported.expect_verdicts(&claims?).map(|()| Tried::Agreed)
}

#[test]
fn greatspn_finds_the_same_states_and_verdicts() {
    if is_installed("RGMEDD5") {
        assert!(matches!(greatspn_agrees(AWKWARD).unwrap(), Tried::Agreed));
        for_seeds(20, any_model, greatspn_agrees);
        for_seeds(10, formula_model, greatspn_agrees);
    }
}
