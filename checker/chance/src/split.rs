//! Splits an expression into what the compiled model reads off a state, and a rest that is worked out
//! exactly, once for each combination of those readings.

use indexmap::{IndexMap, IndexSet};
use pnc_core::Stop;
use pnc_net::{Evaluator, Expr, Fault, Frame, Op, State, Type, Value, VarId};

use crate::Form;

#[derive(Clone, Default)]
pub(crate) struct Probes {
    pub exprs: IndexSet<Expr>,
    /// The conditions and rewards of the formulas.
    pub watched: IndexMap<Expr, Split>,
}

#[derive(Clone)]
pub(crate) struct Split {
    /// It still reads the state where a count depends on a variable.
    pub rest: Expr,
    /// The variable that stands for each probe, and for each `fires`.
    pub probes: Vec<(VarId, usize)>,
    pub fires: Vec<(VarId, Expr)>,
}

/// The compiled model has no exact reals, so their arithmetic stays outside it.
fn is_probe(node: &Expr) -> bool {
    use Op::*;
    let is_arithmetic =
        matches!(node.op(), Add | Sub | Mul | Div | Neg | Abs | Min | Max | Pow | Math(_) | Fit(_) | If);
    let fits = *node.ty() == Type::Bool || node.ty().is_integer() || node.ty().is_real() && !is_arithmetic;
    fits && node.reads_state() && !node.reads_runs() && node.variables().is_empty() && !node.has_wildcard()
}

impl Probes {
    /// The variables below `slots` are taken.
    pub fn split(&mut self, expr: &Expr, mut slots: u32) -> Split {
        expr.visit(&mut |node| {
            let bound = match node.op() {
                Op::Let(variable) => std::slice::from_ref(variable),
                Op::Fold(_, variables) => variables,
                _ => &[],
            };
            slots = bound.iter().fold(slots, |slots, variable| slots.max(variable.0 + 1));
        });
        let (mut probes, mut fires) = (Vec::new(), Vec::new());
        let rest = expr.rewrite(&mut |node| {
            match node.op() {
                Op::Fires(_) if node.variables().is_empty() && !node.reads_state() => {
                    fires.push((VarId(slots), node.clone()))
                }
                _ if is_probe(node) => probes.push((VarId(slots), self.exprs.insert_full(node.clone()).0)),
                // It must see for itself that its fold is over nothing.
                Op::Otherwise => return Some(node.clone()),
                _ => return None,
            }
            slots += 1;
            Some(Expr::variable(VarId(slots - 1), node.ty().clone()))
        });
        Split { rest, probes, fires }
    }

    pub fn watch(&mut self, form: &Form) -> Result<(), Stop> {
        for leaf in form.leaves() {
            let split = self.split(leaf, 0);
            if split.rest.reads_runs() || split.rest.reads_state() {
                return Err(Stop::beyond(
                    "a reward can hold no figure, no temporal operator, and no `fires` inside a loop",
                ));
            }
            self.watched.insert(leaf.clone(), split);
        }
        Ok(())
    }
}

impl Split {
    /// There is a reading for each of its probes, but none where that faults.
    pub fn value<'v>(
        &self,
        mut frame: Frame,
        readings: impl Iterator<Item = &'v Option<Value>>,
        state: Option<&State>,
    ) -> Result<Value, Fault> {
        for (&(variable, _), reading) in self.probes.iter().zip(readings) {
            match reading {
                Some(value) => frame.set(variable, value.clone()),
                None => frame.spoil(variable),
            }
        }
        state.map_or_else(Evaluator::pure, Evaluator::in_state).value(&self.rest, &mut frame)
    }

    /// For a condition or a reward, given which of its `fires` are true.
    pub fn number<'v>(
        &self,
        readings: impl Iterator<Item = &'v Option<Value>>,
        fired: &[bool],
    ) -> Result<pnc_net::Number, Stop> {
        let mut frame = Frame::default();
        for (position, (variable, _)) in self.fires.iter().enumerate() {
            frame.set(*variable, fired.get(position).is_some_and(|&fired| fired).into());
        }
        match self.value(frame, readings, None) {
            Ok(Value::Bool(truth)) => Ok(i64::from(truth).into()),
            Ok(value) => Ok(value.number().clone()),
            Err(_) => Err(Stop::beyond("it has no value in a reachable state")),
        }
    }
}
