//! Writes look-ups in tables.

use itertools::Itertools;
use pnc_machine::{Compare, Int, Label};
use pnc_net::{Evaluator, Expr, Number, Op, Type, VarId};

use crate::affine::Affine;
use crate::planner::Slot;
use crate::tables::{Coding, Items, Request, row};
use crate::{Datum, Key, Lowered, Planner, TABLE_CALL, Unsupported};

/// A number without bounds is evaluated for all arguments, if they are no more than these.
const MAX_SURVEYED_ROWS: u64 = 1 << 14;
/// Otherwise an integer is taken to lie this near to zero. Where it does not, the interpreter takes over.
const USUAL_INTEGERS: i64 = 1 << 30;
/// The longest list of choices, unless its type tells a bound.
const USUAL_ITEMS: u64 = 255;

impl Planner<'_> {
    /// The expression over variables whose values are few, and those variables.
    fn keyed(&self, expr: &Expr) -> Lowered<(Expr, Key)> {
        if expr.reads_state() || expr.reads_runs() || expr.has_wildcard() {
            return Err(Unsupported);
        }
        let expr = self.inlined(expr);
        let variable = |id: &VarId| match &self.slots[id] {
            Slot { datum: Some(datum), spoilt, .. } => Ok((*id, datum.clone(), *spoilt)),
            _ => Err(Unsupported),
        };
        let key = Key { variables: expr.variables().iter().map(variable).try_collect()? };
        Ok((expr, key))
    }

    /// A variable with a wide range would make a large table, so its definition stands in its place.
    fn inlined(&self, expr: &Expr) -> Expr {
        expr.substitute(&|id| {
            let slot = self.slots.get(&id)?;
            let size = |datum: &Datum| Key { variables: vec![(id, datum.clone(), 0.into())] }.size();
            let is_narrow = slot.datum.as_ref().and_then(size).is_some_and(|size| size <= 1 << 12);
            slot.definition.as_ref().filter(|_| !is_narrow).map(|definition| self.inlined(definition))
        })
    }

    fn coding(&self, expr: &Expr, key: &Key, ty: &Type, of_items: bool) -> Lowered<Coding> {
        if ty.size().is_some() {
            return Ok(Coding::In(ty.clone()));
        }
        let Some(rows) = key.size().filter(|&rows| rows <= MAX_SURVEYED_ROWS && ty.is_number()) else {
            let usual = Coding::Steps {
                low: (-USUAL_INTEGERS).into(),
                step: Number::ONE,
                count: 2 * USUAL_INTEGERS as u64,
            };
            return if ty.is_integer() { Ok(usual) } else { Err(Unsupported) };
        };
        let mut evaluator = Evaluator::pure();
        let values = (0..rows).filter_map(|row| evaluator.value(expr, &mut key.decode(row)).ok());
        let numbers = values
            .flat_map(|value| if of_items { value.items().to_vec() } else { vec![value] })
            .map(|value| value.number().clone())
            .collect_vec();
        let (low, high) = numbers.iter().minmax().into_option().unwrap_or((&Number::ZERO, &Number::ZERO));
        let step =
            numbers.iter().fold(Number::ZERO, |step, number| Number::common_divisor(&step, &(number - low)));
        let step = if step.is_zero() { Number::ONE } else { step };
        let steps = (high - low)
            .divide(&step)
            .and_then(|steps| steps.to_u64())
            .filter(|&steps| steps < 1 << 48)
            .ok_or(Unsupported)?;
        Ok(Coding::Steps { low: low.clone(), step, count: steps + 1 })
    }

    fn decoded(&mut self, coding: &Coding, result: Int) -> Datum {
        match coding {
            Coding::In(ty) => Datum::from_index(self.code, ty, result),
            Coding::Steps { low, step, .. } => {
                Datum::Number(Affine { int: result, scale: step.clone(), offset: low.clone() })
            }
            Coding::Nothing => Datum::Unit,
        }
    }

    /// The result's number. Jumps to `none` if it has none.
    fn look_up(&mut self, request: Request, position: Int, none: Label, fault: Label) -> Lowered<Int> {
        let positions = request.items.map_or(1, |items| items.positions);
        let size = request
            .key
            .size()
            .and_then(|size| size.checked_mul(positions))
            .filter(|&size| size < 1 << 62)
            .ok_or(Unsupported)?;
        let key = request.key.encode(self.code)?;
        let key = self.code.append_digit(key, positions, position);
        let results = request.coding.size() as i64;
        let (number, table) = self.tables.find(Request { key: request.key.erased(), ..request }, size);

        let (found, known, filled) = (self.code.mutable(), self.code.label(), self.code.label());
        if let Some(rows) = &table.rows {
            let stored = self.code.load_shared(rows, key);
            self.code.assign(found, stored);
            self.code.jump_if(Compare::Ge, stored, row::FIRST, known);
            self.code.jump_if(Compare::Ne, stored, row::UNFILLED, filled);
        }
        let computed = self.code.call(TABLE_CALL, [number.into(), key]);
        self.code.assign(found, computed);
        self.code.jump_if(Compare::Ge, computed, row::FIRST, known);
        self.code.mark(filled);
        self.code.jump_if(Compare::Eq, found.get(), row::NONE, none);
        self.code.jump_if(Compare::Eq, found.get(), row::FAULT, fault);
        self.storage.give_up(self.code);
        self.code.mark(known);
        Ok(self.code.sub(found.within(row::FIRST, row::FIRST + results.max(1) - 1), row::FIRST))
    }

    /// Where a table cannot go, since the expression never faults or always fits.
    pub(crate) fn impossible(
        &mut self,
        write: impl FnOnce(&mut Self, Label) -> Lowered<Int>,
    ) -> Lowered<Int> {
        let (never, onward) = (self.code.label(), self.code.label());
        let result = write(self, never)?;
        self.code.jump(onward);
        self.code.mark(never);
        self.storage.give_up(self.code);
        self.code.mark(onward);
        Ok(result)
    }

    fn row_of(&mut self, request: Request, none: Option<Label>, fault: Label) -> Lowered<Int> {
        let may_fault =
            request.expr.may_fault() || request.key.variables.iter().any(|(_, _, spoilt)| spoilt.high > 0);
        self.impossible(|this, never| {
            this.look_up(request, 0.into(), none.unwrap_or(never), if may_fault { fault } else { never })
        })
    }

    pub(crate) fn tabulated(&mut self, expr: &Expr, fault: Label) -> Lowered<Datum> {
        let (expr, key) = self.keyed(expr)?;
        let coding = match (expr.op(), expr.args().first().map(Expr::ty)) {
            (Op::Len, Some(Type::List(_, Some(longest)))) => Coding::In(Type::Range(0, (*longest).into())),
            _ => self.coding(&expr, &key, expr.ty(), false)?,
        };
        let result = self.row_of(Request { expr, key, coding: coding.clone(), items: None }, None, fault)?;
        Ok(self.decoded(&coding, result))
    }

    /// The columns of its value in a finite type, and whether it is of that type at all.
    pub(crate) fn tabulated_columns(
        &mut self,
        expr: &Expr,
        ty: &Type,
        fault: Label,
    ) -> Lowered<(Vec<Int>, Int)> {
        let ((expr, key), done) = (self.keyed(expr)?, self.code.label());
        let (index, inside) = (self.code.variable(0), self.code.variable(0));
        let result = self.row_of(
            Request { expr, key, coding: Coding::In(ty.clone()), items: None },
            Some(done),
            fault,
        )?;
        self.code.assign(index, result);
        self.code.assign(inside, 1);
        self.code.mark(done);
        Ok((
            crate::digits(self.code, index.within(0, ty.finite_size().max(1) as i64 - 1), &crate::sizes(ty)),
            inside.within(0, 1),
        ))
    }

    /// Jumps to `fault` if an expression faults, whose value has no form in machine words.
    pub(crate) fn tabulated_fault(&mut self, expr: &Expr, fault: Label) -> Lowered<()> {
        let (expr, key) = self.keyed(expr)?;
        self.row_of(Request { expr, key, coding: Coding::Nothing, items: None }, None, fault).map(drop)
    }

    /// Starts a loop over the items of a list. Gives the item, the way to the next, and a bound on their number.
    pub(crate) fn tabulated_items(
        &mut self,
        list: &Expr,
        distinct: bool,
        done: Label,
        fault: Label,
    ) -> Lowered<(Datum, Label, i64)> {
        let (expr, key) = self.keyed(list)?;
        let coding = self.coding(&expr, &key, list.ty().item(), true)?;
        let longest = match (list.ty(), expr.written_length()) {
            (_, Some(length)) => length as u64,
            (Type::List(_, Some(longest)), _) => u64::from(*longest),
            (Type::Array(index, _), _) => index.finite_size(),
            _ if distinct => coding.size().min(USUAL_ITEMS),
            _ => USUAL_ITEMS,
        };
        let (position, next) = self.code.count_up(0, longest, done);
        let items = Some(Items { positions: longest + 1, distinct });
        let result =
            self.look_up(Request { expr, key, coding: coding.clone(), items }, position, done, fault)?;
        Ok((self.decoded(&coding, result), next, longest as i64))
    }

    /// A function's one table serves all its calls, if its parameters are finite.
    pub(crate) fn call(&mut self, call: &Expr, fault: Label) -> Lowered<Datum> {
        let Op::Call(function) = call.op() else { return Err(Unsupported) };
        let (mut key, mut parameters) = (Key::default(), Vec::new());
        for (position, (argument, (_, ty))) in call.args().iter().zip(&function.parameters).enumerate() {
            let datum = match ty.size() {
                Some(_) => {
                    Datum::from_columns(ty, &mut self.columns(argument, ty, fault, fault)?.into_iter())
                }
                None if argument.reads_state() => self.value(argument, fault)?,
                None => return Err(Unsupported),
            };
            key.variables.push((VarId::at(position), datum, 0.into()));
            parameters.push(Expr::variable(VarId::at(position), ty.clone()));
        }
        let expr = call.with(call.op().clone(), parameters);
        let coding = self.coding(&expr, &key, call.ty(), false)?;
        let result = self.row_of(Request { expr, key, coding: coding.clone(), items: None }, None, fault)?;
        Ok(self.decoded(&coding, result))
    }
}
