//! Transition expansion: a subnet takes the place of a transition.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_net::{ArcKind, Definition, InstanceId, LabelId, Rule, VarId, Variable};
use pnc_source::{Code, Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::uses;
use crate::drafts::{Draft, Drafts};
use crate::joint::Whole;
use crate::{Body, Edit};

#[derive(Clone, Copy)]
struct Expansion {
    instance: InstanceId,
    span: Span,
    begin: LabelId,
    end: LabelId,
}

impl Drafts<'_> {
    /// Expands each transition once it and its parts have received all that other expansions move to them.
    pub fn expand(&mut self) {
        let mut expansions = self.expansions();
        let holders = expansions
            .keys()
            .flat_map(|&target| self.with_parts(target).into_iter().map(move |it| (it, target)));
        let holders = holders.into_group_map();
        let fed_by = |expansion: &Expansion| {
            [expansion.begin, expansion.end]
                .into_iter()
                .filter_map(|end| holders.get(&end))
                .flatten()
                .copied()
        };
        let mut awaited: FxHashMap<LabelId, usize> =
            expansions.values().flat_map(fed_by).counts().into_iter().collect();
        let mut ready =
            expansions.keys().copied().filter(|target| !awaited.contains_key(target)).collect_vec();
        while let Some(target) = ready.pop() {
            let expansion = expansions.remove(&target).expect("a transition is ready once");
            if let Err(error) = self.replace(target, expansion) {
                self.report(expansion.instance, error);
            }
            self.removed[target.index()] = true;
            for next in fed_by(&expansion) {
                awaited.entry(next).and_modify(|count| *count -= 1);
                ready.extend((awaited[&next] == 0).then_some(next));
            }
        }
        // What is left lies on a cycle or after one.
        let on_cycle =
            expansions.iter().find(|(_, it)| fed_by(it).any(|next| expansions.contains_key(&next)));
        if let Some((&target, &Expansion { instance, span, .. })) = on_cycle {
            let message = format!("`{}` is expanded into itself", self.name(target));
            self.report(instance, Diagnostic::new(Code::Expansion, span, message));
        }
    }

    fn with_parts(&self, top: LabelId) -> FxHashSet<LabelId> {
        let (mut found, mut pending) = (FxHashSet::default(), vec![top]);
        while let Some(label) = pending.pop() {
            if found.insert(label) {
                pending.extend(self.tree.parts(label).map(|(part, _)| part));
            }
        }
        found
    }

    fn expansions(&mut self) -> BTreeMap<LabelId, Expansion> {
        let (tree, mut expansions) = (self.tree, BTreeMap::new());
        for (instance, node) in tree.each().rev() {
            for (edit, span) in &node.module.edits {
                let Edit::Expand { transition, begin, end } = *edit else { continue };
                let (target, begin, end) = (node.label(transition), node.label(begin), node.label(end));
                if let Some(earlier) =
                    expansions.insert(target, Expansion { instance, span: *span, begin, end })
                {
                    let message = format!("`{}` is expanded twice", self.name(target));
                    let error = Diagnostic::new(Code::Expansion, *span, message);
                    self.report(instance, error.label(earlier.span, "also here"));
                }
            }
        }
        for (joint, &(instance, own)) in LabelId::up_to(tree.transitions.len()).zip(&tree.transitions) {
            for (part, expansion) in
                tree.parts(joint).filter_map(|(part, _)| Some((part, expansions.get(&part)?)))
            {
                let message = format!("`{}` is expanded, so it cannot be fused", self.name(part));
                let error = Diagnostic::new(Code::Expansion, own.span, message)
                    .label(expansion.span, "expanded here");
                self.report(
                    instance,
                    error.help("fuse an end of the subnet, or expand the joint transition"),
                );
            }
        }
        expansions
    }

    fn replace(
        &mut self,
        target: LabelId,
        Expansion { span, begin, end, .. }: Expansion,
    ) -> Result<(), Diagnostic> {
        let tree = self.tree;
        let refusal = |reason: String| {
            let name = tree.label_name(target);
            Diagnostic::new(Code::Expansion, span, format!("`{name}` cannot be expanded: {reason}"))
        };
        let Some(mut input) = self.whole(target) else {
            (self.removed[begin.index()], self.removed[end.index()]) = (true, true);
            return Ok(());
        };
        if let Some(each) = input.body.rule.each.first() {
            return Err(
                refusal("a `for each` takes and puts in one firing".into()).label(each.span, "this one")
            );
        }
        let [own, first, last] =
            [target, begin, end].map(|label| tree.transitions[label.index()].1.parameters());
        let mut output = split_off_puts(&mut input, own.len());
        // A variable that both sides have is the same only if it is carried over, or computed from such.
        let agrees = |id: VarId| match input.body.rule.variable(id).map(|it| &it.definition) {
            _ if id.index() < own.len() => id.index() < last.len(),
            Some(Definition::Let(value)) => !value.reads_state(),
            definition => definition.is_none(),
        };
        if let Some(lost) = output.variables.iter().find(|it| uses(&output, it.id) && !agrees(it.id)) {
            let reason = format!("its puts need `{}`, which does not reach `{}`", lost.name, self.name(end));
            return Err(refusal(reason)
                .label(lost.span, "known only on the input side")
                .help("make it a parameter, and carry it through the subnet"));
        }
        output.variables.retain(|it| !(last.len()..own.len()).contains(&it.id.index()));
        let output = Draft { body: Body { rule: output, ..Body::default() }, roles: Vec::new() };
        self.fires_alone[end.index()] = true;
        self.fires_alone[begin.index()] = self.fires_alone[target.index()];
        for (receiver, parameters, part) in [(begin, first, input), (end, last, output)] {
            let arguments = parameters.iter().take(own.len()).map(|it| Some(it.expr())).collect_vec();
            let mut whole = Whole::from(self.draft(receiver));
            self.merge(&mut whole, target, part, &arguments)?;
            *self.draft_mut(receiver) = whole.draft;
        }
        Ok(())
    }
}

/// Takes the puts out of a transition, with the parameters and the variables that they need. A
/// variable that only the puts need leaves the transition.
fn split_off_puts(Draft { body, roles }: &mut Draft, parameters: usize) -> Rule {
    let in_timing =
        body.rule.variables.iter().map(|it| it.id).filter(|&id| body.timing_uses(id)).collect_vec();
    let rule = &mut body.rule;
    let puts = rule.arcs.extract_if(.., |arc| arc.kind == ArcKind::Put).collect();
    let mut output = Rule { arcs: puts, slots: rule.slots, ..Rule::default() };
    let in_role = |id| roles.iter().flat_map(|role| &role.arguments).any(|it| it.as_variable() == Some(id));
    let declared = rule.variables.clone();
    // A definition may use any free variable, and the defined ones before it.
    for variable in declared.iter().rev().sorted_by_key(|it| it.is_free()) {
        let is_parameter = variable.id.index() < parameters;
        if is_parameter || uses(&output, variable.id) {
            let stays = in_role(variable.id) || in_timing.contains(&variable.id) || uses(rule, variable.id);
            if !is_parameter && !stays {
                rule.variables.retain(|it| it.id != variable.id);
            }
            output.variables.push(variable.clone());
        }
    }
    let needed = |it: &Variable| output.variable(it.id).is_some();
    Rule { variables: declared.into_iter().filter(needed).collect(), ..output }
}
