//! The instructions. Every value is 64 bits.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use pnc_source::index_type;

index_type!(pub Register);
index_type!(
    /// A place in a routine that can be jumped to.
    pub Label
);

/// Words that all threads read, and that a host may fill while routines run.
pub type Shared = Arc<[AtomicU64]>;

/// Pages that are never written cost nothing.
pub fn shared_zeros(words: usize) -> Shared {
    // SAFETY: all zeros is a valid `AtomicU64`.
    unsafe { Arc::new_zeroed_slice(words).assume_init() }
}

/// The memory that a routine is given for one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// Read only.
    Source,
    Output,
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Const(i64),
    Register(Register),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Of numbers that are not negative, by one that is not zero.
    Div,
    Rem,
    And,
    Or,
    Xor,
    /// By less than 64 places.
    Shl,
    Shr,
    Min,
    Max,
    Test(Compare),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Copy,
    TrailingZeros,
    CountOnes,
}

#[derive(Clone, Debug)]
pub enum Instruction {
    Unary(Unary, Register, Operand),
    Binary(Binary, Register, Operand, Operand),
    /// The second operand if the first is not zero, and otherwise the third.
    Select(Register, [Operand; 3]),
    Load(Register, Area, Operand),
    LoadShared(Register, Shared, Operand),
    /// Area, index, value.
    Store(Area, Operand, Operand),
    /// Copies so many words of the source to this index of the output.
    CopySource(usize, Operand),
    Call(Register, u32, Box<[Operand]>),
    Mark(Label),
    Jump(Label),
    JumpIf(Compare, Operand, Operand, Label),
    Return(Operand),
}

impl Instruction {
    /// Visits the registers that it reads, and gives the one that it assigns.
    pub(crate) fn registers(&self, mut read: impl FnMut(Register)) -> Option<Register> {
        use Instruction::*;
        let (to, operands): (_, &[Operand]) = match self {
            Unary(_, to, a) | Load(to, _, a) | LoadShared(to, _, a) => (Some(*to), &[*a]),
            Binary(_, to, a, b) => (Some(*to), &[*a, *b]),
            Select(to, operands) => (Some(*to), operands),
            Call(to, _, operands) => (Some(*to), operands),
            Store(_, a, b) | JumpIf(_, a, b, _) => (None, &[*a, *b]),
            CopySource(_, a) | Return(a) => (None, &[*a]),
            Mark(_) | Jump(_) => (None, &[]),
        };
        for operand in operands {
            if let Operand::Register(register) = operand {
                read(*register);
            }
        }
        to
    }
}

impl Compare {
    #[inline]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Compare::Eq => a == b,
            Compare::Ne => a != b,
            Compare::Lt => a < b,
            Compare::Le => a <= b,
            Compare::Gt => a > b,
            Compare::Ge => a >= b,
        }
    }

    pub fn negated(self) -> Compare {
        match self {
            Compare::Eq => Compare::Ne,
            Compare::Ne => Compare::Eq,
            Compare::Lt => Compare::Ge,
            Compare::Le => Compare::Gt,
            Compare::Gt => Compare::Le,
            Compare::Ge => Compare::Lt,
        }
    }
}

impl Binary {
    #[inline]
    pub fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::Div => (a as u64 / b as u64) as i64,
            Binary::Rem => (a as u64 % b as u64) as i64,
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Shl => a.wrapping_shl(b as u32),
            Binary::Shr => (a as u64).wrapping_shr(b as u32) as i64,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::Test(compare) => compare.holds(a, b).into(),
        }
    }
}

impl Unary {
    #[inline]
    pub fn apply(self, a: i64) -> i64 {
        match self {
            Unary::Copy => a,
            Unary::TrailingZeros => a.trailing_zeros().into(),
            Unary::CountOnes => a.count_ones().into(),
        }
    }
}
