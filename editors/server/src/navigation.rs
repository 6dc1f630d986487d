//! From a name to its declaration, its uses and its implementations.

use std::collections::HashSet;

use itertools::Itertools;
use lsp_types::{
    DocumentHighlight, DocumentHighlightParams, GotoDefinitionParams, Location, ReferenceParams,
};
use pnc_analysis::{File, Index, Kind, Mention};
use pnc_source::Span;

use crate::workspace::Workspace;

pub fn definition(workspace: &Workspace, params: GotoDefinitionParams) -> Option<Location> {
    workspace.location(workspace.mention_at(&params.text_document_position_params)?.meaning.target)
}

fn indices<'a>(workspace: &'a Workspace, files: &[File], keep: impl Fn(&str) -> bool) -> Vec<&'a Index> {
    let units = files.iter().flat_map(|file| file.items(&workspace.db)).map(|(unit, _)| unit);
    let kept = units.filter(|unit| keep(unit.text(&workspace.db)));
    kept.map(|unit| pnc_analysis::index(&workspace.db, unit)).collect()
}

pub fn implementations(workspace: &Workspace, params: GotoDefinitionParams) -> Option<Vec<Location>> {
    let target = workspace.mention_at(&params.text_document_position_params)?.meaning.target;
    let modules = indices(workspace, &workspace.all_files(), |text| {
        text.contains("module") || text.contains("component")
    });
    let pairs = modules.iter().flat_map(|index| &index.implementations).unique();
    Some(
        pairs
            .filter(|(_, demand)| *demand == target)
            .filter_map(|(own, _)| workspace.location(*own))
            .collect(),
    )
}

/// The declarations that go by one name: a node of an interface, and those of the modules that have it.
pub fn namesakes(workspace: &Workspace, files: &[File], mention: &Mention) -> Vec<Span> {
    if !matches!(mention.meaning.kind, Kind::Place | Kind::Transition) {
        return vec![mention.meaning.target];
    }
    let name = workspace.quote(mention.span).trim_matches('`');
    let modules = indices(workspace, files, |text| text.contains(name));
    let pairs = modules.iter().flat_map(|index| &index.implementations);
    let partners = pairs.flat_map(|&(own, demand)| [(own, demand), (demand, own)]).into_group_map();
    pnc_analysis::reached([mention.meaning.target], |span| partners.get(&span).cloned().unwrap_or_default())
}

/// The mentions in some files of any of these declarations, under their own name or another.
pub fn mentions_of<'a>(workspace: &'a Workspace, files: &[File], targets: &[Span]) -> Vec<&'a Mention> {
    let meant: HashSet<&Span> = targets.iter().filter(|target| **target != Span::NONE).collect();
    let is_meant = |it: &&Mention| meant.contains(&it.meaning.target);
    let imports = indices(workspace, files, |text| text.starts_with("use"));
    let imported = imports.iter().flat_map(|index| &index.mentions).filter(is_meant).map(|it| it.span);
    let names = targets.iter().copied().chain(imported).map(|span| workspace.quote(span).trim_matches('`'));
    let names = names.filter(|name| !name.is_empty()).unique().collect_vec();
    let indices = indices(workspace, files, |text| names.iter().any(|name| text.contains(name)));
    indices.iter().flat_map(|index| &index.mentions).filter(is_meant).collect()
}

pub fn references(workspace: &Workspace, params: ReferenceParams) -> Option<Vec<Location>> {
    let (mention, files) = (workspace.mention_at(&params.text_document_position)?, workspace.all_files());
    let mentions = mentions_of(workspace, &files, &namesakes(workspace, &files, mention)).into_iter();
    let wanted = mentions.filter(|it| params.context.include_declaration || it.span != it.meaning.target);
    Some(wanted.filter_map(|mention| workspace.location(mention.span)).collect())
}

pub fn highlights(workspace: &Workspace, params: DocumentHighlightParams) -> Option<Vec<DocumentHighlight>> {
    let at = params.text_document_position_params;
    let (file, target) = (workspace.file(&at.text_document.uri), workspace.mention_at(&at)?.meaning.target);
    let locations =
        mentions_of(workspace, &[file], &[target]).into_iter().filter_map(|it| workspace.location(it.span));
    Some(locations.map(|location| DocumentHighlight { range: location.range, kind: None }).collect())
}
