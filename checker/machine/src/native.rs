//! Compiles a routine with Cranelift, instruction for instruction.

use std::sync::{LazyLock, Mutex};

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    AbiParam, Block, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind, Value,
};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::Module;

use crate::code::{Binary, Instruction, Operand, Register, Unary};
use crate::{Area, Compare, Host, Label};

/// Source, output, scratch, host.
pub(crate) type Entry = unsafe extern "C" fn(*const u64, *mut u64, *mut u64, *mut &mut dyn Host) -> i64;

pub(crate) struct Native {
    pub entry: Entry,
    module: Mutex<Option<JITModule>>,
}

impl Drop for Native {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().ok().and_then(Option::take) {
            // SAFETY: `entry` is only called through a borrow of this value, and none is left.
            unsafe { module.free_memory() }
        }
    }
}

/// None on a processor that Cranelift does not know. Routines are then interpreted.
static TARGET: LazyLock<Option<OwnedTargetIsa>> = LazyLock::new(|| {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed").ok()?;
    flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }).ok()?;
    flags.set("unwind_info", "false").ok()?;
    cranelift_native::builder()
        .ok()?
        .finish(settings::Flags::new(flags))
        .ok()
        .filter(|isa| isa.pointer_type() == I64)
});

extern "C" fn call_host(host: *mut &mut dyn Host, function: u64, arguments: *const i64, count: usize) -> i64 {
    // SAFETY: the routine passes on the host that it was given, and a stack slot of `count` words.
    unsafe { (*host).call(function as u32, std::slice::from_raw_parts(arguments, count)) }
}

extern "C" fn copy_words(to: *mut u64, from: *const u64, count: usize, _: usize) -> i64 {
    // SAFETY: the caller of the routine vouches for its accesses, and the two areas are apart.
    unsafe { to.copy_from_nonoverlapping(from, count) };
    0
}

/// None if the system allows no executable memory.
pub(crate) fn compile(code: &[Instruction], registers: usize, labels: usize) -> Option<Native> {
    let mut module =
        JITModule::new(JITBuilder::with_isa(TARGET.clone()?, cranelift_module::default_libcall_names()));
    let mut context = module.make_context();
    context.func.signature.params.extend([AbiParam::new(I64); 4]);
    context.func.signature.returns.push(AbiParam::new(I64));
    let signature = context.func.signature.clone();
    let mut scratch = FunctionBuilderContext::new();
    let out = FunctionBuilder::new(&mut context.func, &mut scratch);
    let translator = Translator::new(out, &signature, &outliving_marks(code, registers), labels);
    translator.translate(code).finalize(module.target_config());

    let id = module.declare_anonymous_function(&signature).ok()?;
    let defined = module.define_function(id, &mut context);
    debug_assert!(defined.is_ok(), "{defined:?}");
    defined.ok()?;
    module.finalize_definitions().ok()?;
    // SAFETY: the function was compiled with this signature, in the platform's calling convention.
    let entry = unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
    Some(Native { entry, module: Mutex::new(Some(module)) })
}

/// For each register, whether it is read with a mark between that and its assignment. Only those become
/// variables of Cranelift, each of which costs memory for every block.
fn outliving_marks(code: &[Instruction], registers: usize) -> Vec<bool> {
    let (mut outlives, mut assigned_after, mut marks) = (vec![false; registers], vec![None; registers], 0);
    for instruction in code {
        marks += usize::from(matches!(instruction, Instruction::Mark(_)));
        let assigned = instruction.registers(|read| {
            outlives[read.index()] |= assigned_after[read.index()] != Some(marks);
        });
        assigned.into_iter().for_each(|to| assigned_after[to.index()] = Some(marks));
    }
    outlives
}

enum Home {
    Variable(Variable),
    /// What was last assigned.
    Direct(Option<Value>),
}

struct Translator<'a> {
    out: FunctionBuilder<'a>,
    /// The source, the output, the scratch and the host.
    parameters: Vec<Value>,
    /// Both helpers take four words, as the routine does.
    helper: cranelift_codegen::ir::SigRef,
    homes: Vec<Home>,
    blocks: Vec<Option<Block>>,
    /// Whether the block at hand lacks its last instruction.
    open: bool,
}

impl<'a> Translator<'a> {
    fn new(mut out: FunctionBuilder<'a>, signature: &Signature, outlives: &[bool], labels: usize) -> Self {
        let entry = out.create_block();
        out.append_block_params_for_function_params(entry);
        out.switch_to_block(entry);
        let (parameters, helper) =
            (out.block_params(entry).to_vec(), out.import_signature(signature.clone()));
        let home =
            |&outlives| if outlives { Home::Variable(out.declare_var(I64)) } else { Home::Direct(None) };
        let homes = outlives.iter().map(home).collect();
        Translator { out, parameters, helper, homes, blocks: vec![None; labels], open: true }
    }

    fn translate(mut self, code: &[Instruction]) -> FunctionBuilder<'a> {
        code.iter().for_each(|instruction| self.instruction(instruction));
        self.out.seal_all_blocks();
        self.out
    }

    fn block(&mut self, label: Label) -> Block {
        *self.blocks[label.index()].get_or_insert_with(|| self.out.create_block())
    }

    fn value(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Const(value) => self.out.ins().iconst(I64, value),
            Operand::Register(register) => match self.homes[register.index()] {
                Home::Variable(variable) => self.out.use_var(variable),
                Home::Direct(value) => value.expect("it has been assigned since the last mark"),
            },
        }
    }

    fn set(&mut self, register: Register, value: Value) {
        match &mut self.homes[register.index()] {
            Home::Variable(variable) => self.out.def_var(*variable, value),
            Home::Direct(last) => *last = Some(value),
        }
    }

    fn address(&mut self, base: Value, index: Operand) -> Value {
        let (index, three) = (self.value(index), self.value(Operand::Const(3)));
        let offset = self.out.ins().ishl(index, three);
        self.out.ins().iadd(base, offset)
    }

    fn area(&mut self, area: Area, index: Operand) -> Value {
        self.address(self.parameters[area as usize], index)
    }

    fn compare(&mut self, compare: Compare, a: Value, b: Value) -> Value {
        let code = match compare {
            Compare::Eq => IntCC::Equal,
            Compare::Ne => IntCC::NotEqual,
            Compare::Lt => IntCC::SignedLessThan,
            Compare::Le => IntCC::SignedLessThanOrEqual,
            Compare::Gt => IntCC::SignedGreaterThan,
            Compare::Ge => IntCC::SignedGreaterThanOrEqual,
        };
        self.out.ins().icmp(code, a, b)
    }

    fn binary(&mut self, operation: Binary, a: Value, b: Value) -> Value {
        let ins = self.out.ins();
        match operation {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::Div => ins.udiv(a, b),
            Binary::Rem => ins.urem(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::Shr => ins.ushr(a, b),
            Binary::Min => ins.smin(a, b),
            Binary::Max => ins.smax(a, b),
            Binary::Test(compare) => {
                let truth = self.compare(compare, a, b);
                self.out.ins().uextend(I64, truth)
            }
        }
    }

    fn call(&mut self, helper: *const (), arguments: [Value; 4]) -> Value {
        let callee = self.value(Operand::Const(helper as i64));
        let call = self.out.ins().call_indirect(self.helper, callee, &arguments);
        self.out.inst_results(call)[0]
    }

    fn call_host(&mut self, function: u32, operands: &[Operand]) -> Value {
        let slot = self.out.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            8 * operands.len().max(1) as u32,
            3,
        ));
        let arguments = self.out.ins().stack_addr(I64, slot, 0);
        for (position, &operand) in operands.iter().enumerate() {
            let value = self.value(operand);
            self.out.ins().store(MemFlagsData::trusted(), value, arguments, 8 * position as i32);
        }
        let [function, count] =
            [function.into(), operands.len() as i64].map(|number| self.value(Operand::Const(number)));
        self.call(call_host as *const (), [self.parameters[3], function, arguments, count])
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let trusted = MemFlagsData::trusted();
        match *instruction {
            Instruction::Unary(operation, to, a) => {
                let a = self.value(a);
                let result = match operation {
                    Unary::Copy => a,
                    Unary::TrailingZeros => self.out.ins().ctz(a),
                    Unary::CountOnes => self.out.ins().popcnt(a),
                };
                self.set(to, result);
            }
            Instruction::Binary(operation, to, a, b) => {
                let (a, b) = (self.value(a), self.value(b));
                let result = self.binary(operation, a, b);
                self.set(to, result);
            }
            Instruction::Select(to, operands) => {
                let [condition, then, otherwise] = operands.map(|operand| self.value(operand));
                let result = self.out.ins().select(condition, then, otherwise);
                self.set(to, result);
            }
            Instruction::Load(to, area, index) => {
                let address = self.area(area, index);
                // The source never changes, so a word of it that is named by a constant is loaded once.
                let fixed = area == Area::Source && matches!(index, Operand::Const(_));
                let word = self.out.ins().load(
                    I64,
                    if fixed { trusted.with_readonly().with_can_move() } else { trusted },
                    address,
                    0,
                );
                self.set(to, word);
            }
            Instruction::LoadShared(to, ref words, index) => {
                let base = self.value(Operand::Const(words.as_ptr() as i64));
                let address = self.address(base, index);
                let word = self.out.ins().load(I64, trusted, address, 0);
                self.set(to, word);
            }
            Instruction::Store(area, index, word) => {
                let (address, word) = (self.area(area, index), self.value(word));
                self.out.ins().store(trusted, word, address, 0);
            }
            Instruction::CopySource(words, to) => {
                let (to, words) = (self.area(Area::Output, to), self.value(Operand::Const(words as i64)));
                self.call(
                    copy_words as *const (),
                    [to, self.parameters[Area::Source as usize], words, words],
                );
            }
            Instruction::Call(to, function, ref operands) => {
                let result = self.call_host(function, operands);
                self.set(to, result);
            }
            Instruction::Mark(label) => {
                let block = self.block(label);
                if std::mem::replace(&mut self.open, true) {
                    self.out.ins().jump(block, &[]);
                }
                self.out.switch_to_block(block);
            }
            Instruction::Jump(label) => {
                let block = self.block(label);
                self.out.ins().jump(block, &[]);
                self.open = false;
            }
            Instruction::JumpIf(compare, a, b, label) => {
                let (a, b, block, onward) =
                    (self.value(a), self.value(b), self.block(label), self.out.create_block());
                let condition = self.compare(compare, a, b);
                self.out.ins().brif(condition, block, &[], onward, &[]);
                self.out.seal_block(onward);
                self.out.switch_to_block(onward);
            }
            Instruction::Return(result) => {
                let result = self.value(result);
                self.out.ins().return_(&[result]);
                self.open = false;
            }
        }
    }
}
