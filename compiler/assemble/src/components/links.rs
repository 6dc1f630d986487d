//! Which provider each required service has.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_net::{InstanceId, LabelId, Transition};
use pnc_source::{Code, Diagnostic, Span, abridged};

use super::{Link, Role};
use crate::tree::{Problems, Tree};

#[derive(Default)]
pub(crate) struct Links {
    /// With no provider for a link to `any`.
    pub providers: BTreeMap<LabelId, (Option<LabelId>, Span)>,
    /// For each link from `any`: where it stands, and what it may call.
    pub callers: Vec<(InstanceId, Span, Vec<LabelId>)>,
}

impl Links {
    /// A script that `has_gaps` may have lost a link, so none is reported as missing. A test needs
    /// links only for what it comes to call.
    pub fn of(tree: &Tree, has_gaps: bool, problems: &mut Problems) -> Links {
        let mut links = Links::default();
        for (instance, node) in tree.each().rev() {
            for (link, span) in &node.module.links {
                match link {
                    Link::Caller(slots) => links.callers.push((
                        instance,
                        *span,
                        slots.iter().map(|&it| node.label(it)).collect(),
                    )),
                    Link::Service(slot, provider) => {
                        let (service, provider) = (node.label(*slot), provider.map(|it| node.label(it)));
                        if let Some((_, first)) = links.providers.insert(service, (provider, *span)) {
                            problems.report(tree, instance, *span, || {
                                let message = format!("`{}` is linked twice", tree.label_name(service));
                                Diagnostic::new(Code::Link, *span, message).label(first, "the other link")
                            });
                        }
                    }
                }
            }
        }
        let is_missing = |label: &LabelId| {
            matches!(tree.role(*label), Some(Role::Requires | Role::Sends))
                && !links.providers.contains_key(label)
        };
        let missing = LabelId::up_to(if has_gaps || tree.is_test() { 0 } else { tree.transitions.len() })
            .filter(is_missing);
        for (instance, services) in &missing.chunk_by(|label| tree.transitions[label.index()].0) {
            let origin = &tree.instances[instance.index()].origin;
            problems.report(tree, origin.instance, origin.span, || {
                unlinked(tree, &services.collect_vec(), origin.span)
            });
        }
        links
    }

    /// Reports the links to transitions that are no longer there.
    pub fn check_offered(
        &self,
        tree: &Tree,
        offered: &BTreeMap<LabelId, Transition>,
        problems: &mut Problems,
    ) {
        for &(provider, span) in self.providers.values() {
            if let Some(gone) = provider.filter(|it| tree.role(*it).is_none() && !offered.contains_key(it)) {
                let message =
                    format!("`{}` is removed or expanded, so it cannot be linked", tree.label_name(gone));
                problems.report(tree, InstanceId(0), span, || Diagnostic::new(Code::Link, span, message));
            }
        }
    }

    /// The transitions of modules that stand for services.
    pub fn transitions(&self, tree: &Tree) -> Vec<LabelId> {
        let providers = self.providers.values().filter_map(|(provider, _)| *provider);
        providers.filter(|&label| tree.role(label).is_none()).unique().collect()
    }
}

fn unlinked(tree: &Tree, services: &[LabelId], span: Span) -> Diagnostic {
    let quoted = |label: &LabelId| format!("`{}`", tree.label_name(*label));
    let verb = if services.len() == 1 { "is" } else { "are" };
    let message = format!("{} {verb} linked to nothing", abridged(services.iter().map(quoted)));
    let error = services.iter().fold(Diagnostic::new(Code::Link, span, message), |error, &service| {
        let candidates = candidates(tree, service);
        let text = match candidates.is_empty() {
            true => "nothing here would fit".into(),
            false => format!("{} would fit", abridged(candidates.iter().map(quoted))),
        };
        error.label(tree.label_origin(service).span, text)
    });
    error.help(format!(
        "write `link {} -> ...;`, with `any` for whatever keeps its contract",
        tree.label_name(services[0])
    ))
}

/// Lists what a test has yet to provide.
pub(super) fn unbound(tree: &Tree, graph: &super::graph::Graph) -> Diagnostic {
    let (test, services) =
        (tree.node(InstanceId(0)), graph.unlinked.iter().copied().sorted().dedup().collect_vec());
    let names = services.iter().map(|&service| format!("`{}`", tree.label_name(service))).collect_vec();
    let error = Diagnostic::new(
        Code::Link,
        graph.origin.span,
        format!("this test leaves {} unbound", names.join(", ")),
    );
    let error = services.iter().fold(error, |error, &service| {
        let hints = test
            .module
            .harness
            .iter()
            .flat_map(|harness| &harness.hints)
            .filter(|(slot, _)| test.label(*slot) == service);
        let mut options =
            hints.flat_map(|(_, providers)| providers.iter().cloned()).chain(["a `mock`".into()]);
        error.label(tree.label_origin(service).span, format!("{} would fit", options.join(", or ")))
    });
    error.help(format!(
        "write `mock {} = ...;`, or add an `instance` and a `link`",
        tree.label_origin(services[0]).name
    ))
}

/// The services of other instances that have the same types.
fn candidates(tree: &Tree, service: LabelId) -> Vec<LabelId> {
    let signature = |label: LabelId| {
        let own = tree.transitions[label.index()].1;
        let result = own.routine.as_ref().and_then(|it| it.result.as_ref()).map(|it| &it.ty);
        (own.parameters().iter().map(|it| &it.ty).collect_vec(), result)
    };
    let role = if tree.role(service) == Some(Role::Sends) { Role::Receives } else { Role::Provides };
    let owner = |label: LabelId| tree.transitions[label.index()].0;
    LabelId::up_to(tree.transitions.len())
        .filter(|&it| tree.role(it) == Some(role) && owner(it) != owner(service))
        .filter(|&it| signature(it) == signature(service))
        .collect()
}
