//! What records say of the model: that a transition fires, or what some places hold.

use std::collections::HashMap;

use itertools::Itertools;
use pnc_net::{Bag, Firing, Marking, Net, Number, PlaceId, TransitionId, Type, Value};

use super::Hitch;
use super::values::{Seen, Translator};
use crate::Pattern;
use crate::names::{Transitions, place_names};
use crate::records::{Record, Records};

pub(super) const TRANSITION: &str = "transition";
pub(super) const TIME: &str = "time";
/// The tokens of one moment are paired with those of a marking, which takes cubic time at worst.
pub(super) const MOST_ROWS: usize = 10_000;

/// What the columns of a recording stand for.
pub(super) struct Columns {
    /// The headings of the cells that are read. The first is the time's.
    pub wanted: Vec<String>,
    /// Each with the cell of each of its names. Empty if the records are firings, whose second cell is the transition.
    patterns: Vec<(Pattern, Vec<usize>)>,
    /// The cell of each variable.
    variables: HashMap<String, usize>,
    transitions: Transitions,
}

pub(super) enum Sighting {
    Firing(String, Vec<(TransitionId, Vec<(usize, Seen)>)>),
    /// For each pattern, a row for each token, unless the place is not seen at this moment.
    Tokens(Vec<Option<Vec<Vec<Seen>>>>),
}

impl Columns {
    pub fn new(
        net: &Net,
        transitions: Transitions,
        records: &Records,
        given: &[Pattern],
    ) -> Result<Columns, String> {
        let own =
            |name: &str| Ok::<_, String>(records.heading(name)?.map_or(name, String::as_str).to_owned());
        let (patterns, variables) = Default::default();
        let mut columns = Columns { wanted: vec![own(TIME)?], patterns, variables, transitions };
        let headings =
            || pnc_source::abridged(records.headings.iter().map(|it| format!("`{}`", it.escape_debug())));
        if given.is_empty() && records.heading(TRANSITION)?.is_some() {
            columns.wanted.push(own(TRANSITION)?);
            let names = net.transitions.iter().flat_map(|it| &it.rule.variables).map(|it| it.name.as_str());
            for name in names.unique().filter(|name| !name.is_empty()) {
                columns.variables.insert(name.into(), columns.wanted.len());
                columns.wanted.push(own(name)?);
            }
            return Ok(columns);
        }
        let named = place_names(net)
            .filter(|(name, _)| given.is_empty() && !matches!(records.heading(name), Ok(None)));
        let named: Vec<Pattern> = named.map(|(name, _)| Pattern::parse(net, &name)).try_collect()?;
        for pattern in given.iter().cloned().chain(named) {
            let first = columns.wanted.len();
            for (name, ..) in &pattern.names {
                let heading = records
                    .heading(name)?
                    .ok_or_else(|| format!("it has no column `{name}`, but {}", headings()))?;
                columns.wanted.push(heading.clone());
            }
            columns.patterns.push((pattern, (first..columns.wanted.len()).collect()));
        }
        match columns.patterns.is_empty() {
            true => Err(format!(
                "no column is `{TRANSITION}` or has the name of a place; say with `--observe` what {} stand for",
                headings()
            )),
            false => Ok(columns),
        }
    }

    pub fn are_firings(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether records of one time are tokens of one marking.
    pub fn has_many_rows(&self, net: &Net) -> bool {
        self.patterns.iter().any(|(pattern, _)| !is_single(net, pattern))
    }

    pub fn read(&self, net: &Net, rows: &[Record], translator: &mut Translator) -> Result<Sighting, Hitch> {
        if self.are_firings() {
            return self.firing(net, &rows[0].cells, translator);
        }
        let typed = self
            .patterns
            .iter()
            .flat_map(|(pattern, cells)| pattern.names.iter().map(|(.., ty)| ty).zip(cells));
        translator.keep_only(
            typed.flat_map(|(ty, &cell)| rows.iter().map(move |row| (ty, row.cells[cell].as_str()))),
        );
        let mut places = Vec::new();
        for (pattern, cells) in &self.patterns {
            let filled = rows.iter().filter(|row| cells.iter().any(|&cell| !row.cells[cell].is_empty()));
            let mut token = |row: &Record| -> Result<Vec<Seen>, Hitch> {
                let seen = pattern
                    .names
                    .iter()
                    .zip(cells)
                    .map(|((.., ty), &cell)| translator.read(&self.wanted[cell], &row.cells[cell], ty));
                seen.try_collect().map_err(|hitch| hitch.on(row.line))
            };
            let mut tokens: Vec<_> = filled.map(&mut token).try_collect()?;
            let is_gap = tokens.is_empty() && net.place(pattern.place).ty.columns().len() <= 1;
            if is_single(net, pattern) {
                tokens.dedup();
                if tokens.len() > 1 {
                    return Err(Hitch::Input(format!(
                        "`{}` has different values at one time",
                        net.place_name(pattern.place)
                    )));
                }
            }
            places.push((!is_gap).then_some(tokens));
        }
        Ok(Sighting::Tokens(places))
    }

    fn firing(&self, net: &Net, cells: &[String], translator: &mut Translator) -> Result<Sighting, Hitch> {
        let name = translator.reading.meaning(&cells[1]);
        if name.is_empty() {
            return Err(Hitch::Input("the record names no transition".into()));
        }
        let (mut ways, mut told) = (Vec::new(), indexmap::IndexMap::new());
        for &transition in self.transitions.called(name).map_err(Hitch::Input)? {
            let mut values = Vec::new();
            for (position, variable) in net.transition(transition).rule.variables.iter().enumerate() {
                if let Some(&cell) =
                    self.variables.get(variable.name.as_str()).filter(|&&cell| !cells[cell].is_empty())
                {
                    let seen = translator.read(&self.wanted[cell], &cells[cell], &variable.ty)?;
                    told.insert(variable.name.to_string(), seen.show(&variable.ty));
                    values.push((position, seen));
                }
            }
            ways.push((transition, values));
        }
        Ok(Sighting::Firing(crate::words::called(name, &told), ways))
    }

    pub fn is_firing(net: &Net, sighting: &Sighting, firing: &Firing) -> bool {
        let Sighting::Firing(_, ways) = sighting else { return false };
        let variables = &net.transition(firing.transition).rule.variables;
        let fits = |(at, seen): &(usize, Seen)| {
            firing.binding[*at].as_ref().is_some_and(|it| seen.fits(&variables[*at].ty, it))
        };
        ways.iter().any(|(transition, values)| *transition == firing.transition && values.iter().all(fits))
    }

    /// How many tokens of the records and of the marking are left when as many as can be are paired.
    pub fn distance(&self, net: &Net, sighting: &Sighting, marking: &Marking) -> usize {
        let Sighting::Tokens(places) = sighting else { return usize::MAX };
        self.observed(places).map(|(pattern, rows)| unpaired(pattern, rows, pattern.rows(net, marking))).sum()
    }

    /// By how much the numbers of each record differ from those of the token that is nearest to it, in all.
    pub fn gap(&self, net: &Net, sighting: &Sighting, marking: &Marking) -> Number {
        let (Sighting::Tokens(places), mut all) = (sighting, Number::ZERO) else { return Number::ZERO };
        for (pattern, rows) in self.observed(places) {
            let tokens = pattern.rows(net, marking);
            let gap = |row: &Vec<Seen>, token: &[Value]| {
                row.iter()
                    .zip(token)
                    .filter_map(|(seen, value)| seen.gap(value))
                    .fold(Number::ZERO, |a, b| &a + &b)
            };
            let least = rows.iter().filter_map(|row| tokens.iter().map(|(token, _)| gap(row, token)).min());
            all = least.fold(all, |a, b| &a + &b);
        }
        all
    }

    fn observed<'a>(
        &'a self,
        places: &'a [Option<Vec<Vec<Seen>>>],
    ) -> impl Iterator<Item = (&'a Pattern, &'a Vec<Vec<Seen>>)> {
        self.patterns.iter().zip(places).filter_map(|((pattern, _), rows)| Some((pattern, rows.as_ref()?)))
    }

    /// The tokens that the records show, or else those that a marking has in their places.
    pub fn told(&self, net: &Net, sighting: &Sighting, marking: Option<&Marking>) -> String {
        let places = match sighting {
            Sighting::Firing(told, _) => return told.clone(),
            Sighting::Tokens(places) => places,
        };
        let tokens = self.observed(places).flat_map(|(pattern, rows)| {
            let types = || pattern.names.iter().map(|(.., ty)| ty);
            let rows: Vec<String> = match marking {
                None => rows
                    .iter()
                    .map(|row| types().zip(row).map(|(ty, it)| it.show(ty)).join(", "))
                    .sorted()
                    .collect(),
                Some(marking) => pattern
                    .rows(net, marking)
                    .iter()
                    .map(|(row, _)| types().zip(row).map(|(ty, it)| ty.show(it)).join(", "))
                    .collect(),
            };
            rows.into_iter().map(|row| format!("{}({row})", net.place_name(pattern.place)))
        });
        Some(pnc_source::abridged(tokens.collect_vec().into_iter()))
            .filter(|it| !it.is_empty())
            .unwrap_or("no tokens".into())
    }

    /// The places of which the records show all there is, with their tokens.
    pub fn whole_places(&self, net: &Net, sighting: &Sighting) -> Vec<(PlaceId, Bag)> {
        let Sighting::Tokens(places) = sighting else { return Vec::new() };
        let bag = |((pattern, _), rows): (&(Pattern, _), &Option<Vec<Vec<Seen>>>)| {
            let ty = &net.place(pattern.place).ty;
            let token = |row: &Vec<Seen>| {
                let mut values = row
                    .iter()
                    .map(|it| if let Seen::Near(value, _) = it { Some(value.clone()) } else { None });
                match pattern.counts(net) {
                    true => Some((Value::Unit, values.next()??.number().to_u64()?)),
                    false => Some((assembled(ty, &mut values).filter(|token| ty.contains(token))?, 1)),
                }
            };
            Some((
                pattern.place,
                Bag::from_counts(rows.as_ref()?.iter().map(token).collect::<Option<_>>()?).ok()?,
            ))
        };
        self.patterns.iter().zip(places).filter_map(bag).collect()
    }
}

/// Whether a place has one value at a time: that of a variable, or a number of plain tokens.
fn is_single(net: &Net, pattern: &Pattern) -> bool {
    pattern.counts(net) || !net.is_declared_place(pattern.place)
}

fn assembled(ty: &Type, columns: &mut impl Iterator<Item = Option<Value>>) -> Option<Value> {
    match ty {
        Type::Unit => Some(Value::Unit),
        Type::Product(product) => product.parts.iter().map(|part| assembled(part, columns)).collect(),
        _ => columns.next()?,
    }
}

/// By augmenting paths, since with a tolerance one record may fit several tokens.
fn unpaired(pattern: &Pattern, rows: &[Vec<Seen>], tokens: Vec<(Vec<Value>, u64)>) -> usize {
    fn pair(
        row: usize,
        fits: &dyn Fn(usize, usize) -> bool,
        partners: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        (0..partners.len()).any(|token| {
            let is_paired = fits(row, token)
                && !std::mem::replace(&mut tried[token], true)
                && partners[token].is_none_or(|other| pnc_net::deep(|| pair(other, fits, partners, tried)));
            partners[token] = if is_paired { Some(row) } else { partners[token] };
            is_paired
        })
    }
    let each = tokens
        .iter()
        .flat_map(|(token, count)| std::iter::repeat_n(token, (*count as usize).min(rows.len() + 1)));
    let each = each.collect_vec();
    let fits = |row: usize, token: usize| {
        itertools::izip!(&pattern.names, &rows[row], each[token])
            .all(|((.., ty), seen, value)| seen.fits(ty, value))
    };
    let mut partners = vec![None; each.len()];
    let pairs =
        (0..rows.len()).filter(|&row| pair(row, &fits, &mut partners, &mut vec![false; each.len()])).count();
    rows.len() + each.len() - 2 * pairs
}
