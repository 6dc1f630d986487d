//! Arcs, and the variables that their patterns declare.

use itertools::Itertools;
use pnc_assemble::{Body, Path, Reach};
use pnc_net::{ArcKind, Definition, Expr, Loop, NetArc, Op, PlaceId, Type, Variable};
use pnc_source::{Code, Diagnostic};
use pnc_syntax::ast::{self, ArcItem, ArcWord, Iteration};

use super::Elaborator;
use super::entity::{Entity, PlaceRef};
use super::patterns::{Holes, Written};
use super::rules::Block;
use super::scopes::ScopeId;
use super::typing::fits;

const MAX_UNEQUAL: u64 = 16;

impl PlaceRef {
    /// Stands for a place that is in error, so that its pattern still declares its variables.
    pub(super) fn unknown() -> PlaceRef {
        PlaceRef { reach: Reach { through: Path::new(), slot: PlaceId(0) }, name: "".into(), ty: Type::Any }
    }
}

impl<'db> Elaborator<'db> {
    /// The loops of an arc. `for` after the last arc also repeats those before it that use its variable.
    fn repeat_of(&self, scope: ScopeId, items: &'db [ArcItem], position: usize) -> &'db [Iteration] {
        let item = &items[position];
        let Some(repeated) = items[position..].iter().find(|later| !later.repeat.is_empty()) else {
            return &[];
        };
        let patterns = repeated
            .repeat
            .iter()
            .filter_map(|level| if let Iteration::For(source) = level { source.membership() } else { None })
            .collect_vec();
        let is_loop_variable = |name: &pnc_net::Name| {
            self.peek(scope, name, |entity| matches!(entity, Entity::Term(_))).is_none()
                && patterns.iter().any(|(pattern, _)| pattern.mentions(&|declared| declared == name))
        };
        if !item.repeat.is_empty() || item.tokens.mentions(&is_loop_variable) {
            &repeated.repeat
        } else {
            &[]
        }
    }

    /// Declares the new names in the patterns of a `take` or a `read`.
    pub(super) fn declare_matched(&mut self, block: &mut Block, items: &'db [ArcItem]) {
        let before = self.diagnostics.len();
        let mut found = Vec::new();
        for position in 0..items.len() {
            let (tokens, repeat) = (items[position].single(), self.repeat_of(block.scope, items, position));
            let (path, Some(arguments)) = tokens.as_call() else { continue };
            // A filter may use the very variables that are being declared, so only the loops count here.
            let loops = repeat
                .iter()
                .rposition(|level| matches!(level, Iteration::For(_)))
                .map_or(0, |last| last + 1);
            let pieces = self.iterate(block.scope, &repeat[..loops], &mut |this, scope, _| {
                let place = this.places(scope, path).and_then(|places| places.into_iter().next());
                let (place, mut leaves) = (place.unwrap_or_else(PlaceRef::unknown), Vec::new());
                let parts = this.token_parts(scope, &place, Some(arguments), tokens.span);
                this.leaves(scope, &parts, &place.ty, &mut leaves);
                leaves.retain(|(leaf, ty)| this.is_new_name(scope, leaf, ty));
                leaves
            });
            found.extend(pieces.into_iter().take(1).flat_map(|(_, leaves)| leaves));
        }
        // Whatever is wrong with the arcs is found again once all variables are there.
        self.retract(before);
        for (leaf, ty) in found {
            let text = leaf.name().expect("a new name is a name");
            if !block.announced.contains(text) && !block.matched.contains(text) {
                let variable = self.new_variable(block, Some(text), ty, Definition::Free, leaf.span);
                self.declare(
                    block.scope,
                    &ast::Name { text: text.clone(), span: leaf.span },
                    Entity::Term(variable),
                    false,
                );
                block.matched.push(text.clone());
            }
        }
    }

    pub(super) fn arcs(&mut self, block: &mut Block, word: ArcWord, items: &'db [ArcItem]) {
        for position in 0..items.len() {
            let (repeat, nested) = (self.repeat_of(block.scope, items, position), block.nested);
            let tokens = &items[position].tokens;
            for (loops, body) in self.iterate(block.scope, repeat, &mut |this, scope, looped| {
                this.arc(scope, word, tokens, nested || looped)
            }) {
                self.include(block, loops, body, tokens.span);
            }
        }
    }

    /// One arc to each place that it names, with whatever variables and guards that takes.
    fn arc(&mut self, scope: ScopeId, word: ArcWord, written: &'db ast::Expr, nested: bool) -> Body {
        let (count, tokens) = self.multiple(scope, written);
        let (path, arguments) = tokens.as_call();
        let mut block =
            Block { scope, body: Body::default(), nested, announced: Vec::new(), matched: Vec::new() };
        if word == ArcWord::Reset && (arguments.is_some() || !std::ptr::eq(tokens, written)) {
            let error = Diagnostic::new(Code::Arguments, written.span, "`reset` empties a whole place");
            self.report(error.help("`for each p(...) {}` takes just the tokens that match"));
        }
        if count.value().is_some_and(|count| count.number().is_negative()) && self.context.doubts == 0 {
            self.error(Code::Evaluation, count.span(), "an arc cannot carry a negative number of tokens");
        }
        let Some(places) = self.places(scope, path) else {
            let parts = self.token_parts(scope, &PlaceRef::unknown(), arguments, tokens.span);
            self.fill(scope, &parts, &Type::Any, &mut Holes::Wildcards, tokens.span);
            block.note_gap(written.span);
            return block.body;
        };
        let kind = match word {
            ArcWord::Take => ArcKind::Take,
            ArcWord::Put => ArcKind::Put,
            ArcWord::Read => ArcKind::Read,
            ArcWord::Absent => ArcKind::Absent,
            ArcWord::Reset => ArcKind::Reset,
        };
        for place in places {
            let parts = self.token_parts(scope, &place, arguments, tokens.span);
            let is_open = word == ArcWord::Take && place.ty.size() != Some(1) && parts.has_hole();
            let (copies, count) = if is_open { self.one_by_one(&count) } else { (1, count.clone()) };
            // Only one token can give a `_` its value.
            let single = count.value() == Some(&1.into());
            for _ in 0..copies {
                let (repeat, token) = self.arc_token(&mut block, (word, single), &place, &parts, tokens.span);
                let (place, count) = (self.place_slot(&place), count.clone());
                block.body.rule.arcs.push(NetArc { kind, place, repeat, count, token, span: written.span });
            }
        }
        block.body
    }

    /// `take 2 of p(_)` takes any two tokens, so it is two arcs. Gives their number and their weight.
    fn one_by_one(&mut self, count: &Expr) -> (u64, Expr) {
        let error = |code, reason: &str| {
            Diagnostic::new(
                code,
                count.span(),
                format!("a number of tokens that need not be equal must be {reason}"),
            )
            .help("for equal tokens, write a variable in the place of `_`")
        };
        match count.value().and_then(|count| count.number().to_u64()) {
            Some(copies @ 1..=MAX_UNEQUAL) => return (copies, Expr::integer(1)),
            Some(1..) => self.report(error(Code::Limit, &format!("at most {MAX_UNEQUAL}"))),
            None if !count.is_closed() => {
                self.needs_constant(error(Code::NotConstant, "known at compile time"))
            }
            _ => {}
        }
        (1, count.clone())
    }

    fn arc_token(
        &mut self,
        block: &mut Block,
        (word, single): (ArcWord, bool),
        place: &PlaceRef,
        parts: &Written<'db>,
        span: pnc_source::Span,
    ) -> (Vec<Loop>, Expr) {
        let (mut loops, mut variables, scope) = (Vec::new(), Vec::<Variable>::new(), block.scope);
        let token = match word {
            ArcWord::Reset => return (loops, Expr::wildcard(place.ty.clone())),
            ArcWord::Put => self.put_token(block, parts, &place.ty, &mut loops, span),
            _ => self.fill(
                scope,
                parts,
                &place.ty,
                &mut Holes::Filled { loops: &mut loops, variables: Some(&mut variables) },
                span,
            ),
        };
        // Each repetition may find another token for a `_`, which one variable cannot stand for.
        let repeated = block.nested || !loops.is_empty();
        if word == ArcWord::Absent || (word == ArcWord::Read && (repeated || !single)) {
            let wildcard = |id| {
                variables
                    .iter()
                    .find(|variable| variable.id == id)
                    .map(|variable| Expr::wildcard(variable.ty.clone()))
            };
            return (loops, token.substitute(&wildcard));
        }
        match variables.first() {
            Some(first) if !loops.is_empty() => self.report(
                Diagnostic::new(Code::Misplaced, first.span, "`_` cannot stand beside `all` in a `take`")
                    .help("repeat the arc with `for` instead of `all`"),
            ),
            Some(first) if repeated => self.no_variable_here(first.span),
            _ => {}
        }
        block.body.rule.variables.extend(variables);
        (loops, token)
    }

    /// In a `put`, a function with several results gives one firing for each.
    fn put_token(
        &mut self,
        block: &mut Block,
        parts: &Written<'db>,
        ty: &Type,
        loops: &mut Vec<Loop>,
        span: pnc_source::Span,
    ) -> Expr {
        match parts {
            Written::Parts(parts) => {
                let parts = parts
                    .iter()
                    .enumerate()
                    .map(|(at, part)| self.put_token(block, part, ty.part(at), loops, span));
                Expr::new(Op::Build, parts.collect(), super::typing::unbounded(ty), span)
            }
            Written::Leaf(leaf) if self.gives_any(block.scope, leaf) => {
                let results = self.term(block.scope, leaf, None);
                if fits(ty, results.ty()) {
                    return results;
                }
                let picked = self.new_variable(
                    block,
                    None,
                    results.ty().item().clone(),
                    Definition::Pick(results),
                    leaf.span,
                );
                self.coerce(picked.at(leaf.span), ty, leaf.span)
            }
            _ => self.fill(block.scope, parts, ty, &mut Holes::Filled { loops, variables: None }, span),
        }
    }
}
