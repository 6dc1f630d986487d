//! Writes a routine. It folds constants, drops what cannot be reached, and knows each value's range.

use crate::code::{Binary, Instruction, Operand, Register, Unary};
use crate::{Area, Compare, Label, Routine, Shared, Tiering};

/// A value, with bounds that hold whenever the code that made it is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Int {
    operand: Operand,
    pub low: i64,
    pub high: i64,
}

/// A register that is assigned more than once.
#[derive(Clone, Copy, Debug)]
pub struct Mutable(Register);

impl From<i64> for Int {
    fn from(value: i64) -> Int {
        Int { operand: Operand::Const(value), low: value, high: value }
    }
}

impl From<u64> for Int {
    fn from(bits: u64) -> Int {
        (bits as i64).into()
    }
}

impl From<usize> for Int {
    fn from(index: usize) -> Int {
        (index as i64).into()
    }
}

impl From<i32> for Int {
    fn from(value: i32) -> Int {
        i64::from(value).into()
    }
}

impl Int {
    pub fn constant(self) -> Option<i64> {
        if let Operand::Const(value) = self.operand { Some(value) } else { None }
    }

    /// The same value, which the caller knows to lie in this range too.
    pub fn within(self, low: i64, high: i64) -> Int {
        // Bounds that cross belong to code that is never reached, where any value in the range will do.
        match (self.low.max(low), self.high.min(high)) {
            (least, most) if least < most => Int { low: least, high: most, ..self },
            (least, _) => least.min(high).max(low).into(),
        }
    }

    /// Just the range, for comparing the shapes of values.
    pub fn erased(self) -> Int {
        Int { operand: Operand::Const(self.low), ..self }
    }
}

impl Mutable {
    /// What it holds now; a later assignment changes that.
    pub fn within(self, low: i64, high: i64) -> Int {
        Int { operand: Operand::Register(self.0), low: i64::MIN, high: i64::MAX }.within(low, high)
    }

    pub fn get(self) -> Int {
        self.within(i64::MIN, i64::MAX)
    }
}

#[derive(Default)]
pub struct Builder {
    code: Vec<Instruction>,
    registers: u32,
    /// For each label, whether anything jumps to it.
    targeted: Vec<bool>,
    unreachable: bool,
}

pub struct Checkpoint(usize, bool);

impl Builder {
    pub fn finish(mut self, tiering: Tiering) -> Routine {
        self.ret(0);
        self.code.retain(|it| !matches!(it, Instruction::Mark(label) if !self.targeted[label.index()]));
        Routine::new(self.code, self.registers as usize, self.targeted.len(), tiering)
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.code.len(), self.unreachable)
    }

    pub fn roll_back(&mut self, Checkpoint(length, unreachable): Checkpoint) {
        self.code.truncate(length);
        self.unreachable = unreachable;
    }

    fn push(&mut self, instruction: Instruction) {
        if !self.unreachable {
            self.code.push(instruction);
        }
    }

    fn define(&mut self, low: i64, high: i64, instruction: impl FnOnce(Register) -> Instruction) -> Int {
        let register = self.mutable();
        if low != high {
            self.push(instruction(register.0));
        }
        register.within(low, high)
    }

    /// A register that must be assigned before it is read.
    pub fn mutable(&mut self) -> Mutable {
        self.registers += 1;
        Mutable(Register(self.registers - 1))
    }

    pub fn variable(&mut self, initial: impl Into<Int>) -> Mutable {
        let variable = self.mutable();
        self.assign(variable, initial);
        variable
    }

    pub fn assign(&mut self, variable: Mutable, value: impl Into<Int>) {
        self.push(Instruction::Unary(Unary::Copy, variable.0, value.into().operand));
    }

    pub fn increase(&mut self, variable: Mutable, by: impl Into<Int>) {
        self.push(Instruction::Binary(Binary::Add, variable.0, variable.get().operand, by.into().operand));
    }

    /// A value that later assignments leave alone.
    pub fn copy(&mut self, value: Int) -> Int {
        self.define(value.low, value.high, |to| Instruction::Unary(Unary::Copy, to, value.operand))
    }

    fn binary(&mut self, operation: Binary, a: Int, b: Int, bounds: [i128; 2]) -> Int {
        if let Some((a, b)) = a.constant().zip(b.constant()) {
            let wraps = bounds.iter().any(|&bound| i64::try_from(bound).is_err());
            let folded = Int::from(operation.apply(a, b));
            return if wraps { Int { low: i64::MIN, high: i64::MAX, ..folded } } else { folded };
        }
        let exact = bounds.map(|bound| i64::try_from(bound).ok());
        let (low, high) = exact[0].zip(exact[1]).unwrap_or((i64::MIN, i64::MAX));
        self.define(low, high, |to| Instruction::Binary(operation, to, a.operand, b.operand))
    }

    pub fn add(&mut self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        match (a.into(), b.into()) {
            (zero, other) | (other, zero) if zero == 0.into() => other,
            (a, b) => {
                self.binary(Binary::Add, a, b, [wide(a.low) + wide(b.low), wide(a.high) + wide(b.high)])
            }
        }
    }

    pub fn sub(&mut self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        match (a.into(), b.into()) {
            (a, zero) if zero == 0.into() => a,
            (a, b) => {
                self.binary(Binary::Sub, a, b, [wide(a.low) - wide(b.high), wide(a.high) - wide(b.low)])
            }
        }
    }

    pub fn mul(&mut self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        match (a.into(), b.into()) {
            (one, other) | (other, one) if one == 1.into() => other,
            (a, b) => {
                let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)]
                    .map(|(a, b)| wide(a) * wide(b));
                self.binary(
                    Binary::Mul,
                    a,
                    b,
                    [
                        corners.into_iter().fold(i128::MAX, i128::min),
                        corners.into_iter().fold(i128::MIN, i128::max),
                    ],
                )
            }
        }
    }

    /// `a * radix + digit`.
    pub fn append_digit(&mut self, a: impl Into<Int>, radix: impl Into<Int>, digit: impl Into<Int>) -> Int {
        let shifted = self.mul(a, radix);
        self.add(shifted, digit)
    }

    /// Of a number that is not negative, by a positive one.
    pub fn div(&mut self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into().within(0, i64::MAX), b.into().within(1, i64::MAX));
        match b.constant() {
            Some(..=1) => a,
            Some(divisor) if divisor.count_ones() == 1 => self.shr(a, i64::from(divisor.trailing_zeros())),
            _ => self.binary(Binary::Div, a, b, [wide(a.low / b.high), wide(a.high / b.low)]),
        }
    }

    /// Of a number that is not negative, by a positive one.
    pub fn rem(&mut self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into().within(0, i64::MAX), b.into().within(1, i64::MAX));
        match b.constant() {
            _ if a.high < b.low => a,
            Some(..=1) => 0.into(),
            Some(divisor) if divisor.count_ones() == 1 => self.and(a, divisor - 1),
            _ => self.binary(Binary::Rem, a, b, [0, wide(a.high.min(b.high - 1))]),
        }
    }

    pub fn and(&mut self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        let covers = |mask: Int, value: Int| {
            mask.constant()
                .is_some_and(|mask| mask == -1 || (value.low >= 0 && filled(value.high) & !mask == 0))
        };
        match [a, b].iter().filter(|side| side.low >= 0).map(|side| side.high).min() {
            _ if covers(b, a) => a,
            _ if covers(a, b) => b,
            Some(high) => self.binary(Binary::And, a, b, [0, wide(high)]),
            None => self.binary(Binary::And, a, b, ANYTHING),
        }
    }

    fn bitwise(&mut self, operation: Binary, a: Int, b: Int) -> Int {
        match (a, b) {
            (zero, other) | (other, zero) if zero == 0.into() => other,
            _ if a.low >= 0 && b.low >= 0 => self.binary(operation, a, b, [0, wide(filled(a.high | b.high))]),
            _ => self.binary(operation, a, b, ANYTHING),
        }
    }

    pub fn or(&mut self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        self.bitwise(Binary::Or, a.into(), b.into())
    }

    pub fn xor(&mut self, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        self.bitwise(Binary::Xor, a.into(), b.into())
    }

    pub fn shl(&mut self, a: impl Into<Int>, places: impl Into<Int>) -> Int {
        match (a.into(), places.into()) {
            (a, places) if places == 0.into() || a == 0.into() => a,
            (a, places) => self.binary(Binary::Shl, a, places, ANYTHING),
        }
    }

    /// Shifts zeros in.
    pub fn shr(&mut self, a: impl Into<Int>, places: impl Into<Int>) -> Int {
        let (a, places) = (a.into(), places.into().within(0, 63));
        match if a.low >= 0 { a.high as u64 } else { u64::MAX } >> places.low.clamp(0, 63) {
            _ if places == 0.into() => a,
            high if high <= i64::MAX as u64 => self.binary(Binary::Shr, a, places, [0, high.into()]),
            _ => self.binary(Binary::Shr, a, places, ANYTHING),
        }
    }

    pub fn min(&mut self, a: Int, b: Int) -> Int {
        self.binary(Binary::Min, a, b, [wide(a.low.min(b.low)), wide(a.high.min(b.high))])
    }

    pub fn max(&mut self, a: Int, b: Int) -> Int {
        self.binary(Binary::Max, a, b, [wide(a.low.max(b.low)), wide(a.high.max(b.high))])
    }

    fn unary(&mut self, operation: Unary, a: Int, high: i64) -> Int {
        match a.constant() {
            Some(a) => operation.apply(a).into(),
            None => self.define(0, high, |to| Instruction::Unary(operation, to, a.operand)),
        }
    }

    /// Of a word that is not zero.
    pub fn trailing_zeros(&mut self, word: Int) -> Int {
        self.unary(
            Unary::TrailingZeros,
            word,
            if word.low >= 0 { (word.high | 1).ilog2().into() } else { 63 },
        )
    }

    pub fn count_ones(&mut self, word: Int) -> Int {
        self.unary(
            Unary::CountOnes,
            word,
            if word.low >= 0 { filled(word.high).count_ones().into() } else { 64 },
        )
    }

    /// 1 or 0.
    pub fn test(&mut self, compare: Compare, a: impl Into<Int>, b: impl Into<Int>) -> Int {
        let (a, b) = (a.into(), b.into());
        decided(compare, a, b)
            .map_or_else(|| self.binary(Binary::Test(compare), a, b, [0, 1]), |truth| i64::from(truth).into())
    }

    pub fn select(&mut self, condition: Int, then: impl Into<Int>, otherwise: impl Into<Int>) -> Int {
        let (then, otherwise) = (then.into(), otherwise.into());
        match decided(Compare::Ne, condition, 0.into()) {
            Some(truth) => {
                if truth {
                    then
                } else {
                    otherwise
                }
            }
            None => self.define(then.low.min(otherwise.low), then.high.max(otherwise.high), |to| {
                Instruction::Select(to, [condition, then, otherwise].map(|it| it.operand))
            }),
        }
    }

    pub fn load(&mut self, area: Area, index: impl Into<Int>) -> Int {
        self.define(i64::MIN, i64::MAX, |to| Instruction::Load(to, area, index.into().operand))
    }

    pub fn load_shared(&mut self, words: &Shared, index: impl Into<Int>) -> Int {
        self.define(i64::MIN, i64::MAX, |to| Instruction::LoadShared(to, words.clone(), index.into().operand))
    }

    pub fn store(&mut self, area: Area, index: impl Into<Int>, value: impl Into<Int>) {
        self.push(Instruction::Store(area, index.into().operand, value.into().operand));
    }

    pub fn copy_source(&mut self, words: usize, to: Int) {
        self.push(Instruction::CopySource(words, to.operand));
    }

    /// Calls the host's function of this number.
    pub fn call(&mut self, function: u32, arguments: impl IntoIterator<Item = Int>) -> Int {
        self.define(i64::MIN, i64::MAX, |to| {
            Instruction::Call(to, function, arguments.into_iter().map(|it| it.operand).collect())
        })
    }

    pub fn label(&mut self) -> Label {
        self.targeted.push(false);
        Label::at(self.targeted.len() - 1)
    }

    pub fn mark(&mut self, label: Label) {
        if matches!(self.code.last(), Some(Instruction::Jump(to)) if *to == label) {
            self.code.pop();
        }
        self.unreachable &= !self.targeted[label.index()];
        self.push(Instruction::Mark(label));
    }

    /// A label at this point, for the head of a loop.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.mark(label);
        label
    }

    /// A label that is marked before the jumps to it are written.
    pub fn awaited_label(&mut self) -> Label {
        self.targeted.push(true);
        Label::at(self.targeted.len() - 1)
    }

    pub fn is_targeted(&self, label: Label) -> bool {
        self.targeted[label.index()]
    }

    pub fn jump(&mut self, to: Label) {
        self.targeted[to.index()] |= !self.unreachable;
        self.push(Instruction::Jump(to));
        self.unreachable = true;
    }

    pub fn jump_if(&mut self, compare: Compare, a: impl Into<Int>, b: impl Into<Int>, to: Label) {
        let (a, b) = (a.into(), b.into());
        match decided(compare, a, b) {
            Some(true) => self.jump(to),
            Some(false) => {}
            None => {
                self.targeted[to.index()] |= !self.unreachable;
                self.push(Instruction::JumpIf(compare, a.operand, b.operand, to));
            }
        }
    }

    pub fn ret(&mut self, value: impl Into<Int>) {
        self.push(Instruction::Return(value.into().operand));
        self.unreachable = true;
    }

    /// Starts a loop over `low..=high`. Gives the counter and the label that goes on to its next value.
    pub fn count_up(&mut self, low: impl Into<Int>, high: impl Into<Int>, done: Label) -> (Int, Label) {
        let (low, high) = (low.into(), high.into());
        if let Some(only) = low.constant().filter(|_| low == high) {
            return (only.into(), done);
        }
        self.jump_if(Compare::Gt, low, high, done);
        let before = self.sub(low, 1);
        let counter = self.variable(before);
        let next = self.here();
        self.jump_if(Compare::Ge, counter.get(), high, done);
        self.increase(counter, 1);
        (counter.within(low.low, high.high), next)
    }
}

const ANYTHING: [i128; 2] = [i64::MIN as i128, i64::MAX as i128];

fn wide(value: i64) -> i128 {
    value.into()
}

/// All bits up to the highest of a number that is not negative.
fn filled(value: i64) -> i64 {
    u64::MAX.checked_shr(value.leading_zeros()).unwrap_or(0) as i64
}

/// The result of a comparison, if the ranges settle it.
fn decided(compare: Compare, a: Int, b: Int) -> Option<bool> {
    if let Some((a, b)) = a.constant().zip(b.constant()) {
        return Some(compare.holds(a, b));
    }
    match compare {
        Compare::Eq | Compare::Ne => (a.high < b.low || b.high < a.low).then_some(compare == Compare::Ne),
        _ => Some(compare.holds(a.low, b.high)).filter(|&truth| truth == compare.holds(a.high, b.low)),
    }
}
