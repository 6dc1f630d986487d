//! A place with names for its columns, such as `road.at(car, _, x, _)`.

use std::collections::HashMap;

use itertools::Itertools;
use pnc_net::{Expr, Net, PlaceId, Rule, Type, Value};

use crate::names::place_names;

#[derive(Clone)]
pub struct Pattern {
    pub(crate) place: PlaceId,
    /// Each name, with its position among the columns and their type. A position past the last column
    /// stands for the number of tokens, with the type `int`.
    pub(crate) names: Vec<(String, usize, Type)>,
}

/// Names the columns of places as the model does.
pub(crate) struct ColumnNames<'a> {
    net: &'a Net,
    /// By place, the tokens of its arcs.
    tokens: HashMap<PlaceId, Vec<(&'a Rule, &'a Expr)>>,
}

impl<'a> ColumnNames<'a> {
    pub fn new(net: &'a Net) -> ColumnNames<'a> {
        let rules = net.transitions.iter().map(|transition| &transition.rule);
        let tokens = rules.flat_map(|rule| rule.arcs.iter().map(move |arc| (arc.place, (rule, &arc.token))));
        ColumnNames { net, tokens: tokens.into_group_map() }
    }

    /// For each column, its field, or what the transitions most often call it.
    pub fn of(&self, place: PlaceId) -> Vec<String> {
        let ty = &self.net.place(place).ty;
        let count = ty.columns().len();
        if let Type::Product(product) = ty
            && product.fields.len() == count
        {
            return product.fields.iter().map(ToString::to_string).collect();
        }
        let name = |column: usize| {
            let names = self.tokens.get(&place).into_iter().flatten().filter_map(|&(rule, token)| {
                let part = if count == 1 {
                    token
                } else {
                    token.args().get(column).filter(|_| token.args().len() == count)?
                };
                Some(rule.variable(part.as_variable()?)?.name.to_string()).filter(|name| !name.is_empty())
            });
            let commonest = names
                .counts()
                .into_iter()
                .max_by_key(|(name, count)| (*count, std::cmp::Reverse(name.clone())));
            match (commonest, ty.columns().get(column)) {
                (Some((name, _)), _) => name,
                (None, Some(Type::Class(class))) if !class.name.contains(' ') => class.name.to_lowercase(),
                _ => format!("column{}", column + 1),
            }
        };
        (0..count.max(1)).map(name).collect()
    }
}

impl Pattern {
    /// A place on its own gives its name to its one column, or to its number of plain tokens.
    pub fn parse(net: &Net, text: &str) -> Result<Pattern, String> {
        let find = |wanted: &str| place_names(net).find(|(name, _)| name == wanted).map(|(_, place)| place);
        let (name, written) = match text.trim().strip_suffix(')').and_then(|it| it.split_once('(')) {
            Some((name, names)) if find(text.trim()).is_none() => (name.trim(), crate::split_list(names)),
            _ => (text.trim(), vec![text.trim()]),
        };
        let place = find(name).ok_or_else(|| {
            let names = place_names(net).map(|(name, _)| name).collect_vec();
            let inner = names.iter().find(|it| it.ends_with(&format!(".{name}"))).cloned();
            let hint = inner
                .or_else(|| pnc_source::closest(name, &names))
                .map(|it| format!("; did you mean `{it}`?"));
            format!("there is no place or variable `{name}`{}", hint.unwrap_or_default())
        })?;
        let types =
            Some(net.place(place).ty.columns()).filter(|it| !it.is_empty()).unwrap_or(vec![&Type::Int]);
        if types.len() != written.len() {
            let example = ColumnNames::new(net).of(place).join(", ");
            return Err(format!(
                "`{name}` has {}, so write it as `{name}({example})`",
                pnc_source::counted(types.len(), "column")
            ));
        }
        let names = written.into_iter().zip(types).enumerate().filter(|(_, (name, _))| *name != "_");
        Ok(Pattern { place, names: names.map(|(at, (name, ty))| (name.into(), at, ty.clone())).collect() })
    }

    pub(crate) fn counts(&self, net: &Net) -> bool {
        let columns = net.place(self.place).ty.columns().len();
        columns == 0 || self.names.iter().any(|(_, at, _)| *at == columns)
    }

    /// The named columns of each token in a marking, with how many such tokens there are.
    pub(crate) fn rows(&self, net: &Net, marking: &pnc_net::Marking) -> Vec<(Vec<Value>, u64)> {
        let (bag, ty) = (marking.bag(self.place), &net.place(self.place).ty);
        if self.counts(net) {
            return vec![(self.names.iter().map(|_| (bag.total() as u64).into()).collect(), 1)];
        }
        let row = |all: Vec<&Value>| self.names.iter().map(|(_, at, _)| all[*at].clone()).collect();
        bag.iter().map(|(token, count)| (row(ty.row(token)), count)).collect()
    }
}
