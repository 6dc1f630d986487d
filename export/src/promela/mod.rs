//! Promela, for Spin: a variable for each cell, and one process that fires one action in each step.
//!
//! Spin takes only short formulas. So each condition is kept in a variable, which the same step brings
//! up to date. Those follow from the marking, and add no states.

mod history;
mod never;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_ground::{Action, CellId, Circuit, Lit, Node, NodeId, Unfolding};

use self::history::History;
use crate::checks::{self, Claim, Claims, Formula, Logics, Notation, Statement, infix};
use crate::job::Job;
use crate::names::{Names, remark};
use crate::plain::{check_numbers, faulty_transitions};
use crate::text::put_line;
use crate::{File, Result};

const LARGEST: i64 = i32::MAX as i64;
const LOGICS: Logics =
    Logics { ctl: false, ctl_star: false, bounds: false, steps: true, fairness: true, largest: LARGEST };
/// Spin allows about twice as many statements in one `d_step`.
const LONGEST_STEP: usize = 1_000;

pub fn write(job: &Job) -> Result<Vec<File>> {
    let unfolding = job.unfold(job.net)?;
    let ground = &unfolding.ground;
    check_numbers(job, ground, LARGEST, Some, &unfolding)?;
    job.warn_of_faults(&faulty_transitions(&unfolding));
    let Claims { all: claims, mut circuit } = Claims::of(job, &unfolding, LOGICS);
    let outranked = checks::outranked(&unfolding, &mut circuit);
    let mut history = History::new(job, &unfolding, &outranked, &mut circuit);
    let formulas = claims.iter().map(|claim| match &claim.statement {
        Statement::Ltl { formula, if_fair } => history.restated(formula, *if_fair, &mut circuit),
        _ => unreachable!("Spin has only LTL"),
    });
    let formulas = formulas.collect_vec();

    let mut conditions = outranked.values().copied().chain(history.conditions()).collect_vec();
    formulas.iter().for_each(|formula| gather(formula, &mut conditions));
    let model = Model::new(&unfolding, &circuit, &conditions);
    let at_most = infix(|cell| model.variables[cell.index()].clone());
    let abbreviation = |condition| model.abbreviation(condition);
    let notation = Notation {
        always: ["([] ", ")"],
        eventually: ["(<> ", ")"],
        deadlock: "stuck",
        abbreviation: &abbreviation,
        ..Notation::usual(&circuit, &at_most)
    };
    let condition = |condition: Lit| notation.text(&Formula::State(condition));

    let mut options = Vec::new();
    for (id, action) in ground.actions().filter(|(_, action)| !action.faults) {
        let free = Some(!outranked[&action.priority]).filter(|free| *free != Lit::TRUE);
        let guard = model.tests(action).chain(free.map(condition)).join(" && ");
        let statements = model.effects(action).chain(history.record(id));
        options.push((if guard.is_empty() { "true".into() } else { guard }, statements.collect_vec(), id));
    }
    let stuck =
        || options.iter().map(|(guard, ..)| format!("!({guard})")).chain(["true".into()]).join(" &&\n\t\t\t");
    let update = |&node: &NodeId| {
        let definition =
            if circuit[node] == Node::Deadlock { stuck() } else { notation.definition(node.into()) };
        format!("{} = {definition}", condition(node.into()))
    };
    let mut afterwards = steps(&model.kept.iter().map(update).collect_vec(), ";\n\t\t\t");
    afterwards.extend(history.statements(&condition));

    let mut text =
        header(&unfolding, model.variables.len() + model.kept.len() + history.size(), !claims.is_empty());
    model.declare(&mut text, &outranked);
    history.declare(&mut text);
    let options = options.into_iter().map(|(guard, statements, id)| {
        let mut statements = statements.into_iter();
        let first = format!("{guard} -> {}", statements.next().unwrap_or("skip".into()));
        let steps = steps(&[first].into_iter().chain(statements).collect_vec(), "; ").join("; ");
        format!(":: {steps}\t/* {} */", remark(&unfolding.action_name(id)))
    });
    process(&mut text, options.chain(history.rest(&condition)).collect(), &afterwards);
    for (claim, formula) in claims.iter().zip(&formulas) {
        text += &self::claim(job, claim, formula, &notation)?;
    }
    Ok(vec![File::new("pml", text)])
}

fn gather(formula: &Formula, conditions: &mut Vec<Lit>) {
    conditions.extend(if let Formula::State(condition) = formula { Some(*condition) } else { None });
    formula.parts().iter().for_each(|part| pnc_net::deep(|| gather(part, conditions)));
}

struct Model<'a> {
    unfolding: &'a Unfolding,
    circuit: &'a Circuit,
    /// For each cell, and then those of the history.
    variables: Vec<String>,
    /// The conditions that have a variable, each after those that it uses.
    kept: IndexSet<NodeId>,
}

impl<'a> Model<'a> {
    fn new(unfolding: &'a Unfolding, circuit: &'a Circuit, conditions: &[Lit]) -> Model<'a> {
        // The prefix keeps them apart from the words of Promela and C, and from the macros of Spin's verifier.
        let titles = unfolding.ground.cells().map(|cell| format!("p_{}", unfolding.cell_name(cell)));
        let mut variables = Names::new(|_| false).claim_all(titles);
        variables.extend(History::VARIABLES.map(String::from));
        let nodes = circuit.nodes_of(conditions.iter().copied());
        let roots: IndexSet<NodeId> = conditions.iter().map(|condition| condition.node()).collect();
        let is_kept = |&node: &NodeId| {
            Lit::from(node).constant().is_none() && (roots.contains(&node) || circuit[node] == Node::Deadlock)
        };
        // The test for deadlock uses the conditions on priorities, and none of those uses it.
        let ends = |node: NodeId| circuit.support([node.into()]).1;
        let kept = nodes.into_iter().filter(is_kept).sorted_by_cached_key(|&node| ends(node)).collect();
        Model { unfolding, circuit, variables, kept }
    }

    fn abbreviation(&self, condition: Lit) -> Option<String> {
        let number = self.kept.get_index_of(&condition.node())?;
        let name = match self.circuit[condition.node()] {
            Node::Deadlock => "stuck".into(),
            _ => format!("cond{}", number + 1),
        };
        Some(if condition.is_negated() { format!("(!{name})") } else { name })
    }

    fn tests(&self, action: Action<'a>) -> impl Iterator<Item = String> {
        let test = |sign| {
            move |&(cell, count): &(CellId, i64)| format!("{} {sign} {count}", self.variables[cell.index()])
        };
        action.needs.iter().map(test(">=")).chain(action.limits.iter().map(test("<")))
    }

    fn effects(&self, action: Action<'a>) -> impl Iterator<Item = String> {
        let emptied = action.resets.iter().map(|cell| format!("{} = 0", self.variables[cell.index()]));
        emptied.chain(action.effects.iter().map(|&(cell, change)| {
            let (name, sign) = (&self.variables[cell.index()], if change < 0 { '-' } else { '+' });
            if change.abs() == 1 {
                format!("{name}{sign}{sign}")
            } else {
                format!("{name} = {name} {sign} {}", change.abs())
            }
        }))
    }

    fn declare(&self, text: &mut String, outranked: &indexmap::IndexMap<i64, Lit>) {
        let ground = &self.unfolding.ground;
        for (name, tokens) in self.variables.iter().zip(&ground.initial) {
            put_line!(text, "int {name} = {tokens};");
        }
        let start = [&ground.initial[..], &[0; History::VARIABLES.len()]].concat();
        let is_free = outranked.iter().filter(|(_, lit)| !self.circuit.holds(**lit, &start, &|| false));
        let levels = is_free.map(|(level, _)| *level).collect::<IndexSet<i64>>();
        let can_fire =
            |action: Action| !action.faults && levels.contains(&action.priority) && action.is_allowed(&start);
        let is_stuck = !ground.actions().any(|(_, action)| can_fire(action));
        for &node in &self.kept {
            let name = self.abbreviation(node.into()).expect("it is kept");
            put_line!(text, "bool {name} = {};", self.circuit.holds(node.into(), &start, &|| is_stuck));
        }
    }
}

fn steps(statements: &[String], separator: &str) -> Vec<String> {
    statements.chunks(LONGEST_STEP).map(|chunk| format!("d_step {{ {} }}", chunk.join(separator))).collect()
}

fn header(unfolding: &Unfolding, variables: usize, has_claims: bool) -> String {
    let compile = format!(
        "spin -o2 -a FILE && cc -O2 -DVECTORSZ={} -o pan pan.c",
        (4 * variables + 64).next_multiple_of(1024)
    );
    let claim = if has_claims { " -a -N CLAIM" } else { "" };
    format!("/* {}\n *\n * {compile} && ./pan -m10000000{claim}\n */\n\n", remark(unfolding.net.name()))
}

fn process(text: &mut String, mut options: Vec<String>, afterwards: &[String]) {
    if options.is_empty() {
        options.push(":: d_step { false -> skip }".into());
    }
    put_line!(
        text,
        "\nactive proctype net() {{\n\tdo\n\t:: atomic {{\n\t\tif\n\t\t{}",
        options.join("\n\t\t")
    );
    put_line!(text, "\t\t{}\n\t}}\n\tod\n}}", ["fi".to_string()].iter().chain(afterwards).join(";\n\t\t"));
}

fn claim(job: &Job, claim: &Claim, formula: &Formula, notation: &Notation) -> Result<String> {
    let (name, meaning, short) = (&claim.name, remark(&claim.meaning), notation.text(formula));
    if never::suits_ltl(formula, &short) {
        return Ok(format!("\n/* {meaning} */\nltl check_{name} {{ {short} }}\n"));
    }
    let body = never::automaton(formula, notation)
        .map_err(|why| job.refusal(claim.span, format_args!("check `{name}`"), why))?;
    Ok(format!("\n/* {meaning}: {short} */\nnever check_{name} {{\n{body}}}\n"))
}
