//! A finished routine, which decides by itself when to be compiled.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::code::Instruction;
use crate::interpret::Interpreted;
use crate::native::{Native, compile};

/// Compiling one instruction costs about as much as interpreting this many.
const STEPS_PER_COMPILED_INSTRUCTION: u64 = 600;
/// What any compilation costs, in compiled instructions.
const COMPILATION_OVERHEAD: u64 = 30;

/// What a routine can call.
pub trait Host {
    fn call(&mut self, function: u32, arguments: &[i64]) -> i64;
}

/// When a routine is compiled. Only tests have a reason to choose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tiering {
    #[default]
    WhenHot,
    Never,
    AtOnce,
}

/// One thread's memory for running routines.
#[derive(Default)]
pub struct Memory {
    pub output: Vec<u64>,
    pub scratch: Vec<u64>,
    pub(crate) registers: Vec<i64>,
    pub(crate) arguments: Vec<i64>,
}

pub struct Routine {
    /// It also keeps alive the shared words whose addresses are in the native code.
    code: Vec<Instruction>,
    registers: usize,
    labels: usize,
    interpreted: Interpreted,
    native: OnceLock<Native>,
    steps: AtomicU64,
    hot_at: u64,
}

impl Routine {
    pub(crate) fn new(code: Vec<Instruction>, registers: usize, labels: usize, tiering: Tiering) -> Routine {
        let hot_at = match tiering {
            Tiering::WhenHot => (code.len() as u64 + COMPILATION_OVERHEAD) * STEPS_PER_COMPILED_INSTRUCTION,
            Tiering::Never => u64::MAX,
            Tiering::AtOnce => 0,
        };
        let interpreted = Interpreted::new(&code, registers, labels);
        let routine = Routine {
            code,
            registers,
            labels,
            interpreted,
            native: OnceLock::new(),
            steps: AtomicU64::new(0),
            hot_at,
        };
        if hot_at == 0 {
            routine.compile();
        }
        routine
    }

    fn compile(&self) {
        if let Some(native) = compile(&self.code, self.registers, self.labels) {
            self.native.get_or_init(|| native);
        }
    }

    /// # Safety
    ///
    /// Every index that the routine computes must lie inside its area, since native code does not
    /// check. A routine that touches no area is always safe.
    #[inline]
    pub unsafe fn run(&self, memory: &mut Memory, source: &[u64], mut host: &mut dyn Host) -> i64 {
        match self.native.get() {
            // SAFETY: the caller vouches for the indices, and the borrows last for the call.
            Some(native) => unsafe {
                (native.entry)(
                    source.as_ptr(),
                    memory.output.as_mut_ptr(),
                    memory.scratch.as_mut_ptr(),
                    &raw mut host,
                )
            },
            None => self.interpret(memory, source, host),
        }
    }

    fn interpret(&self, memory: &mut Memory, source: &[u64], host: &mut dyn Host) -> i64 {
        let (result, steps) = self.interpreted.run(memory, source, host);
        // Only the thread that crosses the line compiles; the others go on interpreting meanwhile.
        let before = self.steps.fetch_add(steps + 4, Ordering::Relaxed);
        if before < self.hot_at && self.hot_at <= before + steps + 4 {
            self.compile();
        }
        result
    }
}
