//! Makes a quantifier around a temporal operator go through only those columns of the tokens that it reads.
//!
//! It will be written out for every value of its variable, and the other columns would only multiply those.

use itertools::Itertools;
use pnc_net::{Expr, Fold, Op, Type, VarId};

/// The formula has the same truth on every run.
pub fn narrowed(formula: &Expr) -> Expr {
    formula.rewrite(&mut |node| match node.op() {
        _ if !node.reads_runs() => Some(node.clone()),
        Op::Fold(Fold::All | Fold::Any, variables) => {
            let mut args = node.args().iter().map(narrowed).collect_vec();
            for (level, &variable) in variables.iter().enumerate() {
                if let [source, users @ ..] = &mut args[2 * level..] {
                    narrow(variable, source, users);
                }
            }
            Some(node.with(node.op().clone(), args))
        }
        _ => None,
    })
}

/// The users are the loop's filter, and all that stands inside the loop.
fn narrow(variable: VarId, source: &mut Expr, users: &mut [Expr]) {
    let (&Op::Tokens(place), token) = (source.op(), source.ty().item().clone()) else { return };
    let mut pattern = match (source.arg(0).op(), &token) {
        (Op::Wildcard, Type::Product(row)) => row.parts.iter().cloned().map(Expr::wildcard).collect(),
        (Op::Build, Type::Product(_)) => source.arg(0).args().to_vec(),
        _ => return,
    };
    let column = |node: &Expr| match node.op() {
        Op::Field(at) if node.arg(0).as_variable() == Some(variable) => Some(*at),
        _ => None,
    };
    let (mut read, mut uses) = (Vec::new(), 0);
    for user in users.iter() {
        user.visit(&mut |node| {
            read.extend(column(node));
            uses += usize::from(node.as_variable() == Some(variable));
        });
    }
    let is_read_whole = read.len() < uses;
    let read = read.into_iter().sorted_unstable().dedup().collect_vec();
    if is_read_whole
        || read.len() == pattern.len()
        || read.iter().any(|&at| *pattern[at].op() != Op::Wildcard)
    {
        return;
    }
    let ty = Type::tuple(read.iter().map(|&at| token.part(at).clone()).collect());
    let span = source.span();
    let field = |at: usize| {
        let position = read.binary_search(&at).ok()?;
        Some(Expr::new(
            Op::Field(position),
            vec![Expr::variable(variable, ty.clone())],
            token.part(at).clone(),
            span,
        ))
    };
    for user in users.iter_mut() {
        *user = user.rewrite(&mut |node| Some(field(column(node)?)?.at(node.span())));
    }
    pattern = pattern.into_iter().enumerate().map(|(at, part)| field(at).unwrap_or(part)).collect();
    let count = Expr::arithmetic(Op::Count(place), [Expr::new(Op::Build, pattern, token.clone(), span)]);
    users[0] = Expr::logic(Op::And, [Expr::logic(Op::Gt, [count, Expr::integer(0)]), users[0].clone()]);
    *source = Expr::leaf(Op::Values, Type::list_of(ty), span);
}
