//! What is wrong with the open files and those that they import, in the protocol's terms.

use std::collections::HashMap;
use std::path::PathBuf;

use itertools::Itertools;
use lsp_types::{
    CodeAction, CodeActionKind, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, Location,
    NumberOrString, PublishDiagnosticsParams,
};
use pnc_analysis::File;
use pnc_source::{Code, Diagnostic, Label};

use crate::workspace::Workspace;
use crate::{actions, assembly};

const MAX_DIAGNOSTICS: usize = 1000;

#[derive(Default)]
pub struct Findings {
    pub by_file: Vec<PublishDiagnosticsParams>,
    /// Each fix, with the place of the diagnostic that it settles.
    pub fixes: Vec<(Location, CodeAction)>,
    /// What the scenarios make of the node that is declared at a byte of a file.
    pub facts: HashMap<(PathBuf, usize), Vec<String>>,
}

impl Findings {
    pub fn of(workspace: &Workspace, runs_scripts: bool) -> Findings {
        let (db, mut facts, mut all) = (&workspace.db, assembly::Facts::default(), Vec::new());
        for root in workspace.open_files() {
            let mut found = pnc_analysis::diagnostics(db, root);
            // Each variation would take as long to reach the same limit.
            if runs_scripts && found.iter().all(|error| error.code != Code::Limit) {
                found.extend(assembly::run_scripts(db, root, &mut facts));
            }
            if found.iter().any(Diagnostic::is_error) {
                found.retain(Diagnostic::is_error);
            }
            all.extend(found.into_iter().take(MAX_DIAGNOSTICS).map(|diagnostic| (root, diagnostic)));
        }
        let mut findings = Findings::default();
        let mut by_file: HashMap<File, Vec<_>> =
            workspace.open_files().into_iter().map(|file| (file, Vec::new())).collect();
        for (root, found) in all.into_iter().unique_by(|(_, found)| (found.code, found.span)) {
            let (file, bytes) = pnc_analysis::locate(db, found.span).unwrap_or((root, 0..0));
            let location = Location::new(workspace.uri(file), workspace.range(file, bytes));
            let diagnostic = render(workspace, &found, location.range);
            let fixes = found.fixes.iter().cloned().chain(actions::additions(workspace, &found));
            for fix in fixes.filter(|fix| !workspace.is_built_in(fix.span)) {
                let imports = actions::imports_for_stubs(workspace, &found, &fix);
                let action = CodeAction {
                    title: fix.title,
                    kind: Some(CodeActionKind::QUICKFIX),
                    diagnostics: Some(vec![diagnostic.clone()]),
                    edit: Some(workspace.edit(imports.into_iter().chain([(fix.span, fix.replacement)]))),
                    ..CodeAction::default()
                };
                findings.fixes.push((location.clone(), action));
            }
            by_file.entry(file).or_default().push(diagnostic);
        }
        let params =
            |(file, all)| PublishDiagnosticsParams::new(workspace.uri(file), all, workspace.version(file));
        findings.by_file = by_file.into_iter().map(params).collect();
        assembly::share_with_interfaces(db, &mut facts);
        let placed = |(span, facts)| {
            let (file, bytes) = pnc_analysis::locate(db, span)?;
            Some(((file.path(db).into(), bytes.start), facts))
        };
        findings.facts = facts.into_iter().filter_map(placed).collect();
        findings
    }
}

fn render(workspace: &Workspace, found: &Diagnostic, range: lsp_types::Range) -> lsp_types::Diagnostic {
    let (mut lines, mut related) = (vec![found.message.clone()], Vec::new());
    let chain = found.chain.iter().map(|step| Label { span: step.span, text: format!("in {}", step.text) });
    for Label { span, text } in found.labels.iter().cloned().chain(chain) {
        match workspace.location(span).filter(|_| span != found.span) {
            Some(location) => related.push(DiagnosticRelatedInformation { location, message: text }),
            None => lines.push(text),
        }
    }
    lines.extend(found.help.iter().map(|help| format!("help: {help}")));
    lsp_types::Diagnostic {
        range,
        severity: Some(if found.is_error() {
            DiagnosticSeverity::ERROR
        } else {
            DiagnosticSeverity::WARNING
        }),
        code: Some(NumberOrString::String(found.code.name().into())),
        source: Some("pnc".into()),
        message: lines.join("\n"),
        related_information: (!related.is_empty()).then_some(related),
        tags: (found.code == Code::Unused).then(|| vec![DiagnosticTag::UNNECESSARY]),
        ..lsp_types::Diagnostic::default()
    }
}
