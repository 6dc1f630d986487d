//! Turns expressions into variables and comparisons. Whatever is computed becomes a table, with a row for
//! each way to give its variables values.
//!
//! A table has no row where the evaluation faults, so such a firing has no successor here either.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{Definition, Evaluator, Expr, Frame, Op, Printer, Rule, Type, Value, VarId, Variable, deep};
use pnc_source::Span;
use rustc_hash::FxHashMap;

use super::{Case, MOST_VALUES, constants, has_sorts};

/// A table may grow to this many rows for the sake of being easier to read.
const SMALL: u64 = 1_000;
/// In the title of a table.
const LONGEST_QUOTE: usize = 60;

/// Two are the same if their rows are.
pub struct Table {
    pub title: String,
    pub sorts: Vec<Type>,
    pub rows: Vec<Vec<Value>>,
}

impl Table {
    /// Whoever looks something up there never fires.
    pub fn empty() -> Arc<Table> {
        Arc::new(Table { title: "(never marked)".into(), sorts: Vec::new(), rows: Vec::new() })
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Table) -> bool {
        self.sorts == other.sorts && self.rows == other.rows
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.sorts, self.rows.len(), self.rows.get(self.rows.len() / 2)).hash(hasher);
    }
}

/// What the last columns of a table hold.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Yield {
    /// There are none: it has the rows for which a condition holds.
    Nothing,
    Value(Type),
    /// Each item of a list.
    Item(Type),
}

/// A table, and the type of its results.
type Tabulated = Option<(Arc<Table>, Type)>;

/// Those made so far, since the instances of a module compute the same.
#[derive(Default)]
pub struct Tables(FxHashMap<(Expr, Yield), Tabulated>);

/// A case in the making.
#[derive(Clone)]
pub struct Lowering {
    pub case: Case,
    /// For each variable of the rule, what stands for it.
    replacements: FxHashMap<VarId, Expr>,
    looked_up: FxHashMap<(Expr, Yield), Expr>,
    next_variable: u32,
}

impl Lowering {
    /// With the variables and the guards of a rule.
    pub fn of(rule: &Rule, tables: &mut Tables) -> Option<Lowering> {
        let (case, replacements, looked_up) = Default::default();
        let mut this = Lowering { case, replacements, looked_up, next_variable: rule.slots };
        for Variable { id, name, ty, definition, .. } in
            rule.variables.iter().sorted_by_key(|it| !it.is_free())
        {
            let replacement = match definition {
                Definition::Free => this.fresh(name, ty)?,
                Definition::Pick(list) => {
                    this.look_up(this.rewritten(list), Yield::Item(ty.clone()), name, tables)?
                }
                Definition::Let(value) => {
                    let value = this.rewritten(value);
                    if !value.may_fault() {
                        value
                    } else if let Some(result) =
                        this.look_up(value.clone(), Yield::Value(ty.clone()), name, tables)
                    {
                        result
                    } else {
                        this.require(&Expr::logic(Op::Eq, [value.clone(), value.clone()]), tables)?;
                        value
                    }
                }
            };
            this.replacements.insert(*id, replacement);
        }
        rule.guards.iter().try_for_each(|guard| this.require(&this.rewritten(guard), tables))?;
        Some(this)
    }

    /// A variable for each column, put together.
    fn fresh(&mut self, name: &str, ty: &Type) -> Option<Expr> {
        match ty {
            Type::Unit => Some(Expr::unit()),
            Type::Product(product) => {
                let part = |(position, part): (usize, &Type)| match product.fields.get(position) {
                    Some(field) => self.fresh(&format!("{name}_{field}"), part),
                    None => self.fresh(&format!("{name}_{position}"), part),
                };
                let parts = product.parts.iter().enumerate().map(part).collect::<Option<_>>()?;
                Some(Expr::new(Op::Build, parts, ty.clone(), Span::NONE))
            }
            _ if has_sorts(ty) => {
                let name = Some(name.trim_start_matches('_')).filter(|name| !name.is_empty()).unwrap_or("v");
                self.case.variables.push(Variable::free(
                    VarId(self.next_variable),
                    name,
                    ty.clone(),
                    Span::NONE,
                ));
                self.next_variable += 1;
                self.case.variables.last().map(Variable::expr)
            }
            _ => None,
        }
    }

    /// An expression of the rule, over the variables of the case.
    pub fn rewritten(&self, expr: &Expr) -> Expr {
        if let Some(replacement) = expr.as_variable().and_then(|id| self.replacements.get(&id)) {
            return replacement.clone();
        } else if expr.variables().is_empty() || expr.args().is_empty() {
            return expr.clone();
        }
        let args = deep(|| expr.args().iter().map(|arg| self.rewritten(arg)).collect_vec());
        let is_tuple = *args[0].op() == Op::Build && !args[0].may_fault();
        match *expr.op() {
            Op::Field(position) if is_tuple => args[0].arg(position).clone(),
            Op::WithField(position) if is_tuple => {
                let mut parts = args[0].args().to_vec();
                parts[position] = args[1].clone();
                expr.with(Op::Build, parts)
            }
            Op::Fit(None) if expr.ty().includes(args[0].ty()) => args[0].clone(),
            _ => expr.with(expr.op().clone(), args),
        }
    }

    pub fn require(&mut self, condition: &Expr, tables: &mut Tables) -> Option<()> {
        if *condition.op() == Op::And {
            return condition.args().iter().try_for_each(|part| deep(|| self.require(part, tables)));
        }
        match as_guard(condition, false) {
            Some(guard) if guard.is_true() => {}
            Some(guard) if guard.is_false() => self.case.lookups.push((Table::empty(), Vec::new())),
            Some(guard) => self.case.guards.push(guard),
            None => drop(self.look_up(condition.clone(), Yield::Nothing, "", tables)?),
        }
        Some(())
    }

    /// The columns of a token. The case is confined to the bindings for which that is a value of `ty`.
    pub fn columns(&mut self, token: &Expr, ty: &Type, name: &str, tables: &mut Tables) -> Option<Vec<Expr>> {
        if let Some(columns) = simple_columns(token, ty) {
            return Some(columns);
        }
        match (token.op(), ty) {
            (Op::Build, Type::Product(product)) => {
                let parts = token
                    .args()
                    .iter()
                    .zip(&product.parts)
                    .map(|(it, ty)| self.columns(it, ty, name, tables));
                parts.collect::<Option<Vec<_>>>().map(|parts| parts.concat())
            }
            _ if token.has_wildcard() => None,
            _ => simple_columns(&self.look_up(token.clone(), Yield::Value(ty.clone()), name, tables)?, ty),
        }
    }

    /// The variables that some expressions use.
    pub fn inputs(&self, exprs: &[Expr]) -> Vec<&Variable> {
        let is_used = |variable: &&Variable| exprs.iter().any(|expr| expr.variables().contains(&variable.id));
        self.case.variables.iter().filter(is_used).collect()
    }

    /// Gives each function that is surely called inside an expression a table of its own.
    fn without_calls(&mut self, expr: &Expr, tables: &mut Tables) -> Option<Expr> {
        let is_lazy =
            matches!(expr.op(), Op::And | Op::Or | Op::If | Op::Let(_) | Op::Fold(..) | Op::Otherwise);
        if is_lazy || !expr.may_fault() {
            return Some(expr.clone());
        }
        let args = expr.args().iter().map(|arg| match arg.op() {
            Op::Call(function) if !function.any && arg.ty().size().is_some() => {
                self.look_up(arg.clone(), Yield::Value(arg.ty().clone()), "", tables)
            }
            _ => deep(|| self.without_calls(arg, tables)),
        });
        Some(expr.with(expr.op().clone(), args.collect::<Option<_>>()?))
    }

    /// Adds a lookup, and gives the variables that hold its result.
    fn look_up(&mut self, expr: Expr, wanted: Yield, name: &str, tables: &mut Tables) -> Option<Expr> {
        let mut trial = self.clone();
        let key = match trial.without_calls(&expr, tables) {
            Some(simpler)
                if domain(&trial.inputs(std::slice::from_ref(&simpler)))
                    .size()
                    .is_some_and(|size| size <= SMALL) =>
            {
                *self = trial;
                (simpler, wanted)
            }
            _ => (expr, wanted),
        };
        // Two picks from one list are two choices.
        if let Some(known) = self.looked_up.get(&key).filter(|_| !matches!(key.1, Yield::Item(_))) {
            return Some(known.clone());
        }
        let inputs = self.inputs(std::slice::from_ref(&key.0));
        let (table, ty) =
            tables.0.entry(key.clone()).or_insert_with(|| tabulate(&inputs, &key.0, &key.1)).clone()?;
        let mut columns = inputs.into_iter().map(Variable::expr).collect_vec();
        let result = self.fresh(name, &ty)?;
        columns.extend(simple_columns(&result, &ty)?);
        let is_always_true = key.1 == Yield::Nothing
            && Type::tuple(table.sorts.clone()).size() == Some(table.rows.len() as u64);
        self.case.lookups.extend((!is_always_true).then_some((table, columns)));
        self.looked_up.insert(key, result.clone());
        Some(result)
    }
}

fn domain(variables: &[&Variable]) -> Type {
    Type::tuple(variables.iter().map(|variable| variable.ty.clone()).collect())
}

/// Visits the values of the variables, and those of the expressions, wherever none of them faults.
pub fn each_valuation(
    variables: &[&Variable],
    exprs: &[Expr],
    mut visit: impl FnMut(&[Value], Vec<Value>) -> Option<()>,
) -> Option<()> {
    let domain = domain(variables);
    domain.size().filter(|&size| size <= MOST_VALUES)?;
    let mut frame = Frame::default();
    for values in domain.values() {
        variables
            .iter()
            .zip(values.items())
            .for_each(|(variable, value)| frame.set(variable.id, value.clone()));
        match exprs.iter().map(|expr| Evaluator::pure().value(expr, &mut frame)).collect() {
            Ok(results) => visit(values.items(), results)?,
            Err(fault) if fault.as_limit().is_some() => return None,
            Err(_) => {}
        }
    }
    Some(())
}

fn tabulate(inputs: &[&Variable], expr: &Expr, wanted: &Yield) -> Tabulated {
    let mut found: Vec<(Vec<Value>, Value)> = Vec::new();
    each_valuation(inputs, std::slice::from_ref(expr), |arguments, values| {
        let results = match wanted {
            Yield::Nothing => Vec::from_iter(values[0].is_true().then_some(Value::Unit)),
            Yield::Value(ty) => values.into_iter().filter(|value| ty.contains(value)).collect(),
            Yield::Item(_) => values[0].items().iter().unique().cloned().collect(),
        };
        found.extend(results.into_iter().map(|result| (arguments.to_vec(), result)));
        (found.len() as u64 <= MOST_VALUES).then_some(())
    })?;
    let ty = match wanted {
        Yield::Nothing => Type::Unit,
        Yield::Value(Type::Int) | Yield::Item(Type::Int) => {
            let numbers: Vec<i64> =
                found.iter().map(|(_, item)| item.number().to_i64()).collect::<Option<_>>()?;
            let (low, high) = numbers.into_iter().minmax().into_option().unwrap_or((0, 0));
            Some(Type::Range(low, high)).filter(|_| high.abs_diff(low) < SMALL)?
        }
        Yield::Value(ty) | Yield::Item(ty) => ty.clone(),
    };
    ty.size().filter(|_| has_sorts(&ty) && found.iter().all(|(_, result)| ty.contains(result)))?;
    let table = Table {
        title: title(inputs, expr),
        sorts: inputs.iter().map(|variable| &variable.ty).chain(ty.columns()).cloned().collect(),
        rows: found
            .into_iter()
            .map(|(arguments, result)| arguments.iter().chain(ty.row(&result)).cloned().collect())
            .collect(),
    };
    Some((Arc::new(table), ty))
}

fn title(inputs: &[&Variable], expr: &Expr) -> String {
    match expr.op() {
        Op::Call(function) if expr.args().iter().all(|arg| arg.as_variable().is_some()) => {
            function.name.to_string()
        }
        _ => {
            let name =
                |id: VarId| inputs.iter().find(|it| it.id == id).map_or("i".into(), |it| it.name.to_string());
            let text = Printer { variable: Box::new(name), ..Printer::default() }.expr(expr);
            format!("table of {}", &text[..text.floor_char_boundary(LONGEST_QUOTE)])
        }
    }
}

/// None if something in the token is computed, or may be outside its type.
fn simple_columns(token: &Expr, ty: &Type) -> Option<Vec<Expr>> {
    match (token.op(), ty) {
        (Op::Wildcard, _) => Some(ty.columns().into_iter().cloned().map(Expr::wildcard).collect()),
        (Op::Const(value), _) => ty.contains(value).then(|| constants(value, ty)),
        (Op::Build, Type::Product(product)) => {
            let parts = token.args().iter().zip(&product.parts).map(|(part, ty)| simple_columns(part, ty));
            parts.collect::<Option<Vec<_>>>().map(|parts| parts.concat())
        }
        (Op::Var(_), _) => (token.ty() == ty).then(|| vec![token.clone()]),
        (Op::Succ | Op::Pred, _) => simple_columns(token.arg(0), ty).map(|_| vec![token.clone()]),
        _ => None,
    }
}

/// The condition or its negation as comparisons of columns, with no `not`: TAPAAL misreads two of those.
fn as_guard(condition: &Expr, negated: bool) -> Option<Expr> {
    let junction = |is_and: bool, parts: Vec<Expr>| {
        let (op, decisive) = if is_and != negated { (Op::And, false) } else { (Op::Or, true) };
        if parts.contains(&Expr::truth(decisive)) { Expr::truth(decisive) } else { Expr::logic(op, parts) }
    };
    let part = |part: &Expr, own: bool| deep(|| as_guard(part, own != negated));
    let args = condition.args();
    Some(match condition.op() {
        Op::Const(truth) => Expr::truth(truth.is_true() != negated),
        Op::Var(_) => Expr::logic(Op::Eq, [condition.clone(), Expr::truth(!negated)]),
        Op::Not => part(&args[0], true)?,
        op @ (Op::And | Op::Or) => {
            junction(*op == Op::And, args.iter().map(|arg| part(arg, false)).collect::<Option<_>>()?)
        }
        Op::If if args[2].is_true() => junction(false, vec![part(&args[0], true)?, part(&args[1], false)?]),
        op @ (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge) => {
            let in_type = |ty: &Type| simple_columns(&args[0], ty).zip(simple_columns(&args[1], ty));
            let mut types = args.iter().map(Expr::ty).filter(|ty| ty.size().is_some());
            let (left, right) = types.find_map(in_type)?;
            let is_ordered = matches!(left[..], [ref only] if only.ty().is_number() || matches!(only.ty(), Type::Class(_)));
            if !is_ordered && !matches!(op, Op::Eq | Op::Ne) {
                return None;
            }
            let own = if negated { opposite(op) } else { op.clone() };
            let each =
                left.into_iter().zip(right).map(|(left, right)| Expr::logic(own.clone(), [left, right]));
            junction(*op != Op::Ne, each.collect())
        }
        _ => return None,
    })
}

fn opposite(comparison: &Op) -> Op {
    match comparison {
        Op::Eq => Op::Ne,
        Op::Ne => Op::Eq,
        Op::Lt => Op::Ge,
        Op::Le => Op::Gt,
        Op::Gt => Op::Le,
        _ => Op::Lt,
    }
}
