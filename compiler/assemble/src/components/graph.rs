//! A thread as a graph of instructions. Its locals, and the variables that it touches, are all slots.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use pnc_net::{Breach, Expr, LabelId, Name, Op, Origin, PlaceId, Timing, Type, VarId};
use pnc_source::{Span, index_type};

index_type!(pub(super) NodeId);
index_type!(pub(super) FrameId);

pub(super) struct Graph {
    pub name: String,
    pub origin: Origin,
    /// That of the `run` block.
    pub label: Option<LabelId>,
    pub nodes: Vec<Node>,
    pub start: NodeId,
    /// None for a variable that only some expression binds.
    pub slots: Vec<Option<Slot>>,
    /// The first is that of the thread itself.
    pub frames: Vec<Frame>,
    /// The services that it calls and that have no link. Only a test may have any.
    pub unlinked: Vec<LabelId>,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub name: Name,
    pub ty: Type,
    pub span: Span,
    /// The place of a component's variable. A local has none yet.
    pub variable: Option<PlaceId>,
}

/// One inlined call.
pub(super) struct Frame {
    pub name: Name,
    pub caller: Option<FrameId>,
}

pub(super) struct Node {
    pub instruction: Instruction,
    /// A branch has two successors, a select any number, the end none, and all others one.
    pub next: Vec<NodeId>,
    pub span: Span,
    pub frame: FrameId,
}

pub(super) enum Instruction {
    Skip,
    /// Other threads may move here.
    Pause,
    End,
    /// A statement that assigns.
    Assign(VarId, Expr),
    /// The passing of an argument or a result.
    Copy(VarId, Expr),
    Choose(VarId, Option<Expr>),
    Branch(Expr),
    Select,
    Guard(Expr),
    /// A step of its own, which reads these slots.
    Delay(Timing, Vec<VarId>),
    Check(Expr, Breach, Duty),
    /// A call starts, with its arguments in these slots.
    Enter {
        services: Vec<LabelId>,
        name: Name,
        arguments: Vec<VarId>,
    },
    Return(Option<VarId>),
    /// A call is over.
    Leave {
        result: Option<VarId>,
        is_outermost: bool,
    },
    Meet(Meeting, Vec<VarId>),
}

/// Who must see to it that a clause holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duty {
    Caller,
    Provider,
    Link,
}

/// Something that a thread cannot do alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Meeting {
    Send(LabelId),
    Receive(LabelId),
    /// With the slot that gets the transition's last parameter.
    Fire(LabelId, Option<VarId>),
}

impl Slot {
    /// A value as it is stored here. The span is that of the fault, should it not fit.
    pub fn fitted(&self, value: Expr, span: Span) -> Expr {
        if *value.ty() == self.ty {
            value
        } else {
            Expr::new(Op::Fit(None), vec![value], self.ty.clone(), span)
        }
    }
}

impl Instruction {
    pub fn expr(&self) -> Option<&Expr> {
        use Instruction::*;
        match self {
            Assign(_, expr) | Copy(_, expr) | Branch(expr) | Guard(expr) | Check(expr, ..) => Some(expr),
            Choose(_, list) => list.as_ref(),
            _ => None,
        }
    }

    pub fn reads(&self) -> &[VarId] {
        match self {
            Instruction::Enter { arguments, .. }
            | Instruction::Delay(_, arguments)
            | Instruction::Meet(Meeting::Send(_) | Meeting::Fire(..), arguments) => arguments,
            Instruction::Return(result) | Instruction::Leave { result, .. } => result.as_slice(),
            _ => self.expr().map_or(&[], Expr::variables),
        }
    }

    pub fn writes(&self) -> &[VarId] {
        use Instruction::*;
        match self {
            Assign(slot, _) | Copy(slot, _) | Choose(slot, _) => std::slice::from_ref(slot),
            Meet(Meeting::Receive(_), slots) => slots,
            Meet(Meeting::Fire(_, result), _) => result.as_slice(),
            _ => &[],
        }
    }
}

impl Graph {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }

    pub fn slot(&self, id: VarId) -> &Slot {
        self.slots[id.index()].as_ref().expect("it is a local or a variable")
    }

    pub fn value_of(&self, id: VarId) -> Expr {
        Expr::variable(id, self.slot(id).ty.clone())
    }

    pub fn has_delay(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.instruction, Instruction::Delay(..)))
    }

    /// The first node from here on that does something.
    pub fn past_pauses(&self, start: NodeId) -> NodeId {
        let (mut at, mut seen) = (start, BTreeSet::new());
        while matches!(self.node(at).instruction, Instruction::Skip | Instruction::Pause) && seen.insert(at) {
            at = self.node(at).next[0];
        }
        at
    }

    /// Where the statement is written that a node belongs to.
    pub fn statement_at(&self, start: NodeId) -> Span {
        let passes = |node: &Node| matches!(node.instruction, Instruction::Copy(..));
        let onwards = std::iter::successors(Some(self.node(start)), |node| {
            passes(node).then(|| self.node(node.next[0]))
        });
        onwards.last().map_or(Span::NONE, |node| node.span)
    }

    /// The services that a node stands in, outermost first.
    pub fn calls_at(&self, at: NodeId) -> Vec<String> {
        let outwards = std::iter::successors(Some(self.node(at).frame), |id| self.frames[id.index()].caller);
        let mut calls: Vec<String> = outwards.map(|id| self.frames[id.index()].name.to_string()).collect();
        calls.pop();
        calls.reverse();
        calls
    }

    /// The locals that are written in just one place, and there with a constant.
    pub fn constant_locals(&self) -> BTreeMap<VarId, Expr> {
        let instructions = || self.nodes.iter().map(|node| &node.instruction);
        let (writes, mut constants) =
            (instructions().flat_map(Instruction::writes).counts(), BTreeMap::new());
        loop {
            let new = instructions().filter_map(|instruction| {
                let (Instruction::Assign(id, value) | Instruction::Copy(id, value)) = instruction else {
                    return None;
                };
                let is_new =
                    self.slot(*id).variable.is_none() && writes[id] == 1 && !constants.contains_key(id);
                let value = is_new.then(|| value.substitute(&|id| constants.get(&id).cloned()))?;
                let fitted = self.slot(*id).fitted(value, Span::NONE);
                fitted.value().is_some().then_some((*id, fitted))
            });
            match new.collect_vec() {
                new if new.is_empty() => return constants,
                new => constants.extend(new),
            }
        }
    }

    /// For each node, the locals that may be read before they are written.
    pub fn live_locals(&self) -> Vec<BTreeSet<VarId>> {
        let (mut live, mut changed) = (vec![BTreeSet::new(); self.nodes.len()], true);
        while std::mem::take(&mut changed) {
            for (position, node) in self.nodes.iter().enumerate() {
                let later = node.next.iter().flat_map(|next| &live[next.index()]);
                let kept = later.filter(|slot| !node.instruction.writes().contains(slot));
                let read =
                    node.instruction.reads().iter().filter(|&&slot| self.slot(slot).variable.is_none());
                let needed: BTreeSet<VarId> = kept.chain(read).copied().collect();
                changed |= needed != live[position];
                live[position] = needed;
            }
        }
        live
    }
}
