//! `pnc tables`.

use std::io;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use itertools::Itertools;
use pnc_driver::{Control, usage_error};
use pnc_source::abridged;
use pnc_studies::Table;

use super::{Model, one_file, produce};
use crate::arguments::{TimeLimit, format_of};
use crate::output::{FAINT, STRONG};
use crate::table::{plain, table};

#[derive(Args)]
pub struct Tables {
    #[command(flatten)]
    model: Model,
    /// Only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// What to write [default: by the ending of the file, or else text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    time_limit: TimeLimit,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// The size and the worst errors of each table
    #[default]
    Text,
    /// The same, with the plots
    Html,
    /// The rows of one function
    Csv,
    /// The plot of one function
    Svg,
}

pub fn run(Tables { model, function, format, output, time_limit }: Tables) -> io::Result<u8> {
    let (format, limits) = (format_of(format, output.as_deref()), time_limit.limits());
    produce(model.request(false), limits, output.as_deref(), move |db, loaded, resources| {
        let (file, settings) = super::settings(db, &loaded.request)?;
        let all = pnc_studies::functions(db, file, &settings, loaded);
        let chosen =
            all.iter().filter(|it| function.as_ref().is_none_or(|name| it.name == *name)).collect_vec();
        match (&function, chosen.len(), format) {
            (Some(name), 0, _) => {
                let error = usage_error(format!("the model has no function `{name}`"));
                return Err(error.suggest(name, all.iter().map(|it| &it.name)).into());
            }
            (None, 0, _) => return Err("the model has no functions".to_owned().into()),
            (_, 2.., Format::Csv | Format::Svg) => {
                let names = abridged(chosen.iter().map(|it| format!("`{}`", it.name)));
                return Err(format!(
                    "this format holds one function; choose among {names} with `--function`"
                )
                .into());
            }
            _ => {}
        }
        let control = Control::new(resources, 1);
        let mut tables: Vec<_> = chosen.iter().map(|it| Table::of(it, &control)).try_collect()?;
        let without = |reason: &str| format!("`{}` has no table: {reason}", chosen[0].name);
        match format {
            Format::Text => one_file(summary(chosen.iter().map(|it| it.name.as_str()).zip(&tables)), 0),
            Format::Html => {
                let title = format!("The tables of {}", loaded.request.files[0].display());
                one_file(pnc_studies::tables_page(&title, &tables.into_iter().flatten().collect_vec()), 0)
            }
            Format::Csv => one_file(tables.remove(0).map_err(|it| without(&it))?.csv(), 0),
            Format::Svg => {
                let plot = tables.remove(0).map_err(|it| without(&it))?.plot();
                one_file(
                    plot.ok_or_else(|| format!("the values of `{}` do not fit on two axes", chosen[0].name))?,
                    0,
                )
            }
        }
    })
}

fn summary<'a>(tables: impl Iterator<Item = (&'a str, &'a Result<Table, String>)>) -> String {
    let heading = ["function", "rows", "faults", "worst error in a row", "worst error between rows"];
    let rows = tables.map(|(name, table)| match table {
        Ok(table) => {
            let errors = [&table.worst_in_rows, &table.worst_between]
                .map(|worst| worst.as_ref().map_or("-".into(), |it| table.told(it)));
            [name.into(), table.row_count().to_string(), table.fault_count().to_string()]
                .into_iter()
                .chain(errors)
                .map(plain)
                .collect()
        }
        Err(reason) => vec![plain(name), (FAINT, format!("no table: {reason}"))],
    });
    table(&[heading.map(|text| (STRONG, text.to_owned())).to_vec()].into_iter().chain(rows).collect_vec())
}
