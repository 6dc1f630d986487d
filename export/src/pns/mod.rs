//! A net that was read from PNML, as PNS that a person would keep.

mod vocabulary;

use itertools::Itertools;
use pnc_net::{
    ArcKind, Expr, Loop, Name, Net, NetArc, Op, Place, Printer, PropertyKind, Rule, Transition, Type, VarId,
    Variable,
};

use self::vocabulary::Vocabulary;
use crate::columns::{is_all, is_part, summary, uses};
use crate::text::put_line;

const WIDTH: usize = 110;
const INDENT: &str = "    ";

/// `sorts` are the named types of the net, and `file` is where it comes from.
pub fn to_pns(net: &Net, sorts: &[(Name, Type)], file: &str) -> String {
    let mut writer = Writer { net, names: &Vocabulary::of(net, sorts), text: String::new() };
    writer.file(file);
    writer.text
}

struct Writer<'a> {
    net: &'a Net,
    names: &'a Vocabulary,
    text: String,
}

fn on_one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The last space that is in the fewest brackets, if possible after a comma or before a connective.
fn best_break(line: &str) -> Option<usize> {
    let depths = line.char_indices().scan(0, |depth: &mut i32, (at, character)| {
        *depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
        Some((at, character, *depth))
    });
    let is_pause = |at: usize| {
        line[..at].ends_with(',') || [" and ", " or "].iter().any(|it| line[at..].starts_with(it))
    };
    let spaces = depths.filter(|&(at, character, _)| character == ' ' && at > line.len() / 2);
    spaces.max_by_key(|&(at, _, depth)| (is_pause(at), -depth)).map(|(at, ..)| at)
}

impl<'a> Writer<'a> {
    fn file(&mut self, file: &str) {
        let (net, names) = (self.net, self.names);
        put_line!(self.text, "//! Imported from {}.\n", on_one_line(file));
        for (ty, (name, _)) in &names.types {
            self.statement(0, &format!("type {name} = {};", names.definition(ty)));
        }
        self.text.extend((!names.types.is_empty()).then_some('\n'));
        self.old_name(0, net.name(), &names.scenario);
        put_line!(self.text, "scenario {} {{", names.scenario);
        net.places.iter().zip(&names.places).for_each(|(place, name)| self.place(place, name));
        self.gap();
        net.transitions
            .iter()
            .zip(&names.transitions)
            .for_each(|(transition, name)| self.transition(transition, name));
        self.gap();
        for (property, name) in net.properties.iter().zip(&names.properties) {
            let word = if property.kind == PropertyKind::Measure { "measure" } else { "check" };
            let formula = self
                .printer(|_| unreachable!("the contest's formulas have no variables"))
                .expr(&property.formula);
            self.statement(1, &format!("{word} {name}: {formula};"));
        }
        self.text.truncate(self.text.trim_end().len());
        self.text += "\n}\n";
    }

    fn gap(&mut self) {
        self.text.extend((!self.text.ends_with("\n\n") && !self.text.ends_with("{\n")).then_some('\n'));
    }

    /// A long one goes on in further lines.
    fn statement(&mut self, depth: usize, mut rest: &str) {
        for depth in [depth].into_iter().chain(std::iter::repeat(depth + 1)) {
            let fitting = &rest[..rest.floor_char_boundary(WIDTH - depth * INDENT.len() + 1)];
            let end = best_break(fitting).or(rest.find(' '));
            let end = end.filter(|_| fitting.len() < rest.len()).unwrap_or(rest.len());
            put_line!(self.text, "{}{}", INDENT.repeat(depth), &rest[..end]);
            rest = rest[end..].trim_start();
            if rest.is_empty() {
                return;
            }
        }
    }

    /// Keeps a name that has lost more than its spaces and capitals.
    fn old_name(&mut self, depth: usize, old: &str, new: &str) {
        let letters = |text: &str| text.to_lowercase().replace([' ', '_', '-'], "");
        if letters(old) != letters(new) {
            put_line!(self.text, "{}/// {}", INDENT.repeat(depth), on_one_line(old));
        }
    }

    fn place(&mut self, place: &Place, name: &str) {
        let (ty, names) = (&place.ty, self.names);
        let item = |(row, count): (Vec<Option<pnc_net::Value>>, u64)| {
            let token = match row.iter().all(Option::is_none) {
                true => "all".into(),
                false => token(names, ty, &mut row.iter()),
            };
            if count == 1 { token } else { format!("{count} of {token}") }
        };
        let marking = match summary(&place.initial, ty).into_iter().map(item).join(", ") {
            none if none.is_empty() => none,
            _ if *ty == Type::Unit => format!(" = {}", place.initial.total()),
            all if all == "all" => " = all".into(),
            items => format!(" = [{items}]"),
        };
        let annotation = if *ty == Type::Unit { String::new() } else { format!(": {}", names.ty(ty)) };
        self.old_name(1, &place.origin.name, name);
        self.statement(1, &format!("place {name}{annotation}{marking};"));
    }

    fn printer(&self, variable: impl Fn(VarId) -> String + 'a) -> Printer<'a> {
        let names = self.names;
        Printer {
            place: Box::new(|place| names.places[place.index()].clone()),
            label: Box::new(|label| names.transitions[label.index()].clone()),
            variable: Box::new(variable),
            value: Box::new(|ty, value| names.value(ty, value)),
            ty: Box::new(|ty| names.ty(ty)),
        }
    }

    /// Whether a pattern declares the variable, so that it need not be a parameter.
    fn is_matched(&self, variable: &Variable, rule: &Rule) -> bool {
        rule.arcs
            .iter()
            .any(|arc| arc.binds() && is_part(variable.id, &arc.token, &self.net.place(arc.place).ty))
    }

    fn transition(&mut self, transition: &'a Transition, name: &str) {
        let (rule, names) = (&transition.rule, self.names);
        let mut exprs = Vec::new();
        rule.exprs(&mut |expr| exprs.push(expr));
        let (mut parameters, mut spellings) = (Vec::new(), Vec::new());
        for (number, variable) in rule.variables.iter().enumerate() {
            let is_matched = self.is_matched(variable, rule);
            let name =
                if variable.name.is_empty() { &format!("_{number}") } else { names.variable(&variable.name) };
            // In `2 of p(_)`, the two tokens may differ.
            let is_single =
                |arc: &NetArc| arc.fixed_count() == Some(1) && arc.token.variables().contains(&variable.id);
            let spelling = match is_matched && uses(variable.id, exprs.iter().copied()) == 1 {
                true if rule.arcs.iter().any(is_single) => "_".into(),
                true => format!("_{name}"),
                false => name.to_string(),
            };
            parameters.extend((!is_matched).then(|| format!("{spelling}: {}", names.ty(&variable.ty))));
            spellings.push((variable.id, spelling));
        }
        let declared = spellings.iter().map(|(id, _)| *id).collect_vec();
        let loops = (0..rule.slots).map(VarId).filter(|id| !declared.contains(id));
        spellings.extend(loops.zip(names.counters.iter().cloned()));
        let spelling =
            |id: VarId| spellings.iter().find(|(own, _)| *own == id).expect("it is declared").1.clone();

        let arcs = |word: &str, kind: ArcKind| {
            let arcs = rule.arcs.iter().filter(|arc| arc.kind == kind).map(|arc| self.arc(arc, &spelling));
            let (single, repeated): (Vec<_>, Vec<_>) = arcs.partition(|(_, loops)| loops.is_empty());
            let single = (!single.is_empty()).then(|| single.iter().map(|(tokens, _)| tokens).join(", "));
            let repeated = repeated.into_iter().map(|(tokens, loops)| tokens + &loops);
            single.into_iter().chain(repeated).map(|items| format!("{word} {items};")).collect_vec()
        };
        let printer = Printer { variable: Box::new(&spelling), ..self.printer(|_| String::new()) };
        let statements = [
            Vec::from_iter((transition.priority != 0).then(|| format!("priority {};", transition.priority))),
            arcs("take", ArcKind::Take),
            arcs("read", ArcKind::Read),
            arcs("absent", ArcKind::Absent),
            rule.guards.iter().map(|guard| format!("when {};", printer.expr(guard))).collect(),
            arcs("reset", ArcKind::Reset),
            arcs("put", ArcKind::Put),
        ];
        drop(printer);
        let parameters =
            if parameters.is_empty() { String::new() } else { format!("({})", parameters.join(", ")) };
        self.block(
            &transition.origin.name,
            name,
            &format!("transition {name}{parameters}"),
            &statements.concat(),
        );
    }

    fn block(&mut self, old_name: &str, name: &str, head: &str, statements: &[String]) {
        let short = if statements.is_empty() {
            format!("{head} {{}}")
        } else {
            format!("{head} {{ {} }}", statements.join(" "))
        };
        if INDENT.len() + short.len() <= WIDTH {
            self.old_name(1, old_name, name);
            return self.statement(1, &short);
        }
        self.gap();
        self.old_name(1, old_name, name);
        self.statement(1, &format!("{head} {{"));
        statements.iter().for_each(|statement| self.statement(2, statement));
        put_line!(self.text, "{INDENT}}}\n");
    }

    /// Its tokens, and what follows them.
    fn arc(&self, arc: &NetArc, spelling: &dyn Fn(VarId) -> String) -> (String, String) {
        if arc.kind == ArcKind::Reset {
            return (self.names.places[arc.place.index()].clone(), String::new());
        }
        let ty = &self.net.place(arc.place).ty;
        let (all, loops): (Vec<Loop>, Vec<Loop>) =
            arc.repeat.iter().cloned().partition(|level| is_all(level, arc, ty));
        let variable = |id: VarId| {
            if all.iter().any(|level| level.variable == id) { "all".into() } else { spelling(id) }
        };
        let printer = Printer { variable: Box::new(variable), ..self.printer(|_| String::new()) };
        let (count, condition) = as_conditional(&arc.count);
        let count = match count.value() {
            Some(one) if *one == 1.into() => String::new(),
            _ if count.args().is_empty() => format!("{} of ", printer.expr(count)),
            _ => format!("({}) of ", printer.expr(count)),
        };
        let condition =
            condition.map(|condition| format!(" if {}", printer.expr(&condition))).unwrap_or_default();
        (count + &printer.tokens(arc.place, &arc.token), printer.loops(&loops) + &condition)
    }
}

fn token<'v>(
    names: &Vocabulary,
    ty: &Type,
    row: &mut impl Iterator<Item = &'v Option<pnc_net::Value>>,
) -> String {
    match ty {
        Type::Unit => "()".into(),
        Type::Product(product) => {
            format!("({})", product.parts.iter().map(|part| token(names, part, row)).join(", "))
        }
        _ => row.next().and_then(Option::as_ref).map_or("all".into(), |value| names.value(ty, value)),
    }
}

/// A count that is 0 unless a condition holds: the other count, and the condition.
fn as_conditional(count: &Expr) -> (&Expr, Option<Expr>) {
    let is_zero = |count: &Expr| count.value() == Some(&0.into());
    match (count.op(), count.args()) {
        (Op::If, [condition, then, otherwise]) if is_zero(otherwise) => (then, Some(condition.clone())),
        (Op::If, [condition, then, otherwise]) if is_zero(then) => match condition.op() {
            Op::Eq => (otherwise, Some(condition.with(Op::Ne, condition.args().to_vec()))),
            _ => (otherwise, Some(condition.negated())),
        },
        _ => (count, None),
    }
}
