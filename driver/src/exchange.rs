//! Takes a net to another tool, or brings one from there.

use std::sync::Arc;

use itertools::Itertools;
use pnc_analysis::{Database, Db};
use pnc_core::{Control, Resources};
use pnc_export::{File, Format};
use pnc_net::{Net, Property};
use pnc_source::{Code, Diagnostic, Span};

use crate::load::usage_error;
use crate::{Loaded, Request, Subject, properties};

/// Which of the requested properties are written.
pub enum Selection {
    Nothing,
    AllBut(Vec<String>),
}

/// The files of the one net that was loaded. There are none if one of the diagnostics is an error.
pub fn build(
    db: &Database,
    loaded: &Loaded,
    format: Format,
    selection: &Selection,
    resources: &Arc<Resources>,
) -> (Vec<File>, Vec<Diagnostic>) {
    let chosen = only_subject(loaded).and_then(|subject| {
        let net = subject.net(db);
        Ok((selected(&net, &loaded.request, selection)?, net))
    });
    match chosen {
        Ok((properties, net)) => {
            pnc_export::export(&net, &properties, format, &Control::new(resources, resources.threads()))
        }
        Err(error) => (Vec::new(), vec![error]),
    }
}

pub fn only_subject(loaded: &Loaded) -> Result<&Subject, Diagnostic> {
    let runs = || loaded.subjects.iter().map(|subject| &subject.run);
    let help = match &loaded.subjects[..] {
        [only] => return Ok(only),
        _ if !runs().map(|run| &run.file).all_equal() => "give one file at a time".into(),
        _ if !runs().map(|run| &run.scenario).all_equal() => {
            let mut names = runs().map(|run| format!("`--scenario {}`", run.scenario)).unique();
            format!("choose one with {}", names.join(" or "))
        }
        _ => {
            let values =
                runs().take(1).flat_map(|run| run.varied.iter().map(|name| (name, &run.params[name])));
            format!(
                "choose a variation, as in `{}`",
                values.map(|(name, value)| format!("-D {name}={value}")).join(" ")
            )
        }
    };
    Err(usage_error(format!("this takes one net, and there are {}", loaded.subjects.len())).help(help))
}

fn selected(net: &Net, request: &Request, selection: &Selection) -> Result<Vec<Property>, Diagnostic> {
    let Selection::AllBut(skipped) = selection else { return Ok(Vec::new()) };
    // The questions that `verify` asks of a net without properties are not the net's own.
    let is_asked = !net.properties.is_empty() || !request.only.is_empty();
    let mut chosen = if is_asked { properties::chosen(net, request) } else { Vec::new() };
    let own = net.properties.iter().map(|property| net.path(&property.origin));
    let names = own.chain(properties::BUILT_IN.map(String::from)).collect_vec();
    for name in skipped {
        if !names.iter().any(|known| properties::selects(name, known)) {
            return Err(usage_error(format!("there is no check or measure `{name}`")).suggest(name, &names));
        }
        chosen.retain(|property| !properties::selects(name, &net.path(&property.origin)));
    }
    Ok(chosen)
}

/// The PNS of the PNML net that was loaded, unless the diagnostics say why not.
pub fn import(db: &Database, loaded: &Loaded) -> (Vec<File>, Vec<Diagnostic>) {
    match as_pns(db, loaded) {
        Ok(text) => (vec![File { ending: "pns".into(), text }], Vec::new()),
        Err(error) => (Vec::new(), vec![error]),
    }
}

fn as_pns(db: &Database, loaded: &Loaded) -> Result<String, Diagnostic> {
    let path = &loaded.request.files[0];
    if let Some(other) = loaded.request.files.iter().find(|path| !db.file(path).is_xml(db)) {
        return Err(usage_error(format!(
            "`{}` is not PNML, which ends in `.pnml` or `.xml`",
            other.display()
        )));
    }
    let net = only_subject(loaded)?.net(db);
    let types = pnc_analysis::read_net(db, db.file(path)).0.expect("it has been read before").types;
    let text = pnc_export::to_pns(&net, &types, &path.file_name().unwrap_or_default().to_string_lossy());

    // PNS has narrower limits than PNML, and a file that does not compile is of no use.
    let (mut trial, written) = (Database::default(), path.with_extension("pns"));
    let problem = if text.len() > pnc_analysis::MAX_FILE_BYTES as usize {
        Some(format!("it has {} MB", text.len() >> 20))
    } else {
        trial.set_text(&written, Some(&text));
        let compiled = crate::load(&trial, Request { files: vec![written], ..Request::default() });
        compiled.diagnostics.iter().find(|found| found.is_error()).map(|error| error.message.clone())
    };
    problem.map_or(Ok(text), |problem| {
        Err(Diagnostic::new(Code::Limit, Span::NONE, format!("as PNS, the net does not compile: {problem}"))
            .help(format!("`use {:?} as Legacy;` reads it as it is", path.display().to_string())))
    })
}
