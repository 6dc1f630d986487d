//! Replaces a call by the body of its provider, between the checks of the contracts on both ends of the link.

use itertools::Itertools;
use pnc_net::{Expr, LabelId, Name, VarId};
use pnc_source::{Code, Diagnostic, Span};

use super::{Around, Built, Copy, Inliner, meeting_in_atomic};
use crate::components::Role;
use crate::components::graph::{Duty, Frame, FrameId, Instruction, Meeting, NodeId};

const MAX_NODES: usize = 200_000;

/// A call, as its caller sees it.
pub(super) struct Call {
    pub service: LabelId,
    pub arguments: Vec<Expr>,
    pub results: Vec<VarId>,
    pub span: Span,
    pub frame: FrameId,
    pub is_atomic: bool,
    pub caller: String,
}

impl<'a> Inliner<'a> {
    fn pass(&mut self, slots: &[VarId], values: Vec<Expr>, frame: FrameId, next: NodeId) -> NodeId {
        slots.iter().zip(values).rfold(next, |next, (&slot, value)| {
            let span = value.span();
            self.add(Instruction::Copy(slot, value), vec![next], span, frame)
        })
    }

    /// The services that a call goes through, and the transition that it ends in, if it does.
    fn route(&self, call: &Call) -> Result<(Vec<LabelId>, Option<LabelId>), Diagnostic> {
        let (tree, mut route) = (self.assembled.tree, vec![call.service]);
        while let Some(&(Some(provider), span)) = self.assembled.links.providers.get(&route[route.len() - 1])
        {
            if tree.role(provider).is_none() {
                return Ok((route, Some(provider)));
            } else if route.contains(&provider) {
                let message = format!("the links of `{}` lead back to it", tree.label_name(provider));
                return Err(Diagnostic::new(Code::Link, span, message));
            }
            route.push(provider);
        }
        let provider = route[route.len() - 1];
        if let Some(first) = self.open.iter().position(|&open| open == provider) {
            let cycle =
                self.open[first..].iter().chain([&provider]).map(|&it| format!("`{}`", tree.label_name(it)));
            let message = format!("calls may nest without end: {}", cycle.format(" calls "));
            return Err(Diagnostic::new(Code::Recursion, call.span, message).help("write a loop, or a `fn`"));
        } else if self.graph.nodes.len() > MAX_NODES {
            let message =
                format!("with all that it calls, `{}` has more than {MAX_NODES} statements", self.graph.name);
            return Err(Diagnostic::new(Code::Limit, self.graph.origin.span, message));
        }
        Ok((route, None))
    }

    /// One step passes the arguments and checks each `pre`. The first step of the provider notes each
    /// `old`, and its last checks each `post`.
    pub(super) fn call(&mut self, call: Call, mut next: NodeId) -> Built {
        let (tree, (route, transition)) = (self.assembled.tree, self.route(&call)?);
        let copies = route.iter().map(|&label| self.copy(label)).collect_vec();
        let (first, last) = (copies[0], copies[copies.len() - 1]);
        let name: Name = tree.label_name(transition.unwrap_or(last.label)).into();
        self.graph.frames.push(Frame { name: name.clone(), caller: Some(call.frame) });
        let frame = FrameId::at(self.graph.frames.len() - 1);

        let is_required = matches!(last.routine.role, Role::Requires | Role::Sends);
        self.graph.unlinked.extend(
            (is_required && !self.assembled.links.providers.contains_key(&last.label)).then_some(last.label),
        );
        let leave = Instruction::Leave { result: first.result(), is_outermost: call.frame == FrameId(0) };
        next = self.add(leave, vec![next], call.span, frame);
        let mut receivers = call.results.clone();
        for &copy in &copies {
            let result = copy.result().map(|slot| self.graph.value_of(slot));
            next = self.pass(
                &receivers,
                Vec::from_iter(result.into_iter().cycle().take(receivers.len())),
                frame,
                next,
            );
            receivers = Vec::from_iter(copy.result());
            next = match copy.routine.role {
                Role::Provides => self.check(
                    &copy.routine.post,
                    "postcondition",
                    copy,
                    (Duty::Provider, format!("the provider, `{name}`")),
                    frame,
                    next,
                ),
                _ if copy.label == last.label && transition.is_none() => next,
                _ => {
                    let blame = format!(
                        "the link: `{}` assumes more than `{name}` promises",
                        tree.label_name(copy.label)
                    );
                    self.check(&copy.routine.post, "postcondition", copy, (Duty::Link, blame), frame, next)
                }
            };
        }
        next = self.provide(&call, last, transition, frame, next)?;
        for &copy in &copies {
            for (id, value) in &copy.routine.olds {
                let value = self.expr(copy, value);
                next = self.pass(&[copy.slot(*id)], vec![value], frame, next);
            }
        }
        next = self.pause(call.is_atomic, next);

        let arguments = self.parameters(first);
        let values = arguments.iter().map(|&slot| self.graph.value_of(slot)).collect_vec();
        for (position, &copy) in copies.iter().enumerate().rev() {
            let blame = match position.checked_sub(1).map(|before| copies[before]) {
                Some(before) if !before.routine.pre.is_empty() => {
                    format!("the link: `{}` allows more than `{name}` accepts", tree.label_name(before.label))
                }
                _ => format!("the caller, {}", call.caller),
            };
            next =
                self.check(&copy.routine.pre, "precondition", copy, (Duty::Caller, blame), call.frame, next);
            if position > 0 {
                next = self.pass(&self.parameters(copy), values.clone(), call.frame, next);
            }
        }
        let services = route.into_iter().filter(|&it| tree.role(it) != Some(Role::Receives)).collect();
        next = self.add(
            Instruction::Enter { services, name, arguments: arguments.clone() },
            vec![next],
            call.span,
            call.frame,
        );
        Ok(self.pass(&arguments, call.arguments, call.frame, next))
    }

    /// What stands at the far end of a call's links.
    fn provide(
        &mut self,
        call: &Call,
        copy: Copy<'a>,
        transition: Option<LabelId>,
        frame: FrameId,
        mut next: NodeId,
    ) -> Built {
        let (span, role) = (call.span, copy.routine.role);
        if role == Role::Provides {
            self.open.push(copy.label);
            let around = Around {
                copy,
                frame,
                is_atomic: call.is_atomic,
                after_return: next,
                after_break: next,
                states: &[],
            };
            let body = self.block(&copy.routine.body, around, next)?;
            self.open.pop();
            return Ok(body);
        }
        if role == Role::Requires {
            next = self.add(Instruction::Return(copy.result()), vec![next], Span::NONE, frame);
        }
        let (meeting, deed) = match transition {
            Some(transition) => (Meeting::Fire(transition, copy.result()), "fire a module's transition"),
            None if role == Role::Receives => (Meeting::Send(copy.label), "send a message"),
            None => {
                next = self.assume(&copy.routine.post, copy, frame, next);
                if let Some(result) = copy.result() {
                    next = self.add(Instruction::Choose(result, None), vec![next], Span::NONE, frame);
                }
                return Ok(next);
            }
        };
        if call.is_atomic {
            return Err(meeting_in_atomic(deed, span));
        }
        // A broken clause must not undo what the other party has done.
        next = self.pause(false, next);
        Ok(self.add(Instruction::Meet(meeting, self.parameters(copy)), vec![next], span, frame))
    }
}
