//! The body of a transition: variables, guards and arcs.
//!
//! A binding gives each variable a value. It is enabled unless a guard or an arc rules it out, in
//! whatever order they are written. A guard or arc that cannot be evaluated rules nothing out, but
//! makes the firing a fault.

use pnc_source::Span;

use crate::{Expr, Loop, Name, Op, PlaceId, Type, VarId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub id: VarId,
    /// Empty for one that the user did not name.
    pub name: Name,
    pub ty: Type,
    pub span: Span,
    pub definition: Definition,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Any value of its finite type.
    Free,
    /// It may use free variables, and defined ones that come earlier.
    Let(Expr),
    /// Any of the different items of a list.
    Pick(Expr),
}

impl Variable {
    pub fn free(id: VarId, name: impl Into<Name>, ty: Type, span: Span) -> Variable {
        Variable { id, name: name.into(), ty, span, definition: Definition::Free }
    }

    pub fn is_free(&self) -> bool {
        self.definition == Definition::Free
    }

    pub fn defined_by(&self) -> Option<&Expr> {
        match &self.definition {
            Definition::Free => None,
            Definition::Let(expr) | Definition::Pick(expr) => Some(expr),
        }
    }

    pub fn expr(&self) -> Expr {
        Expr::variable(self.id, self.ty.clone())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ArcKind {
    /// Consumes. The takes of one firing add up.
    Take,
    /// Needs the tokens before the firing, and leaves them.
    Read,
    /// Needs fewer than `count` tokens that match. Its token may have wildcards if the count is 1.
    Absent,
    /// Empties the place, after the takes and before the puts.
    Reset,
    Put,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetArc {
    pub kind: ArcKind,
    pub place: PlaceId,
    pub repeat: Vec<Loop>,
    /// Where this is 0 the arc does nothing, and its token is not evaluated.
    pub count: Expr,
    pub token: Expr,
    pub span: Span,
}

impl NetArc {
    pub fn new(kind: ArcKind, place: PlaceId, count: Expr, token: Expr, span: Span) -> NetArc {
        NetArc { kind, place, repeat: Vec::new(), count, token, span }
    }

    /// Its count, if it has one count and one token whatever the binding.
    pub fn fixed_count(&self) -> Option<u64> {
        self.count.value().filter(|_| self.repeat.is_empty())?.number().to_u64()
    }

    /// Whether its token must be in the place, so that it can give variables their values.
    pub fn binds(&self) -> bool {
        matches!(self.kind, ArcKind::Take | ArcKind::Read)
            && self.fixed_count().is_some_and(|count| count > 0)
    }

    pub fn writes(&self) -> bool {
        matches!(self.kind, ArcKind::Take | ArcKind::Reset | ArcKind::Put)
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.repeat.iter().flat_map(|level| [&level.source, &level.filter]).chain([&self.count, &self.token])
    }

    /// The variables of the transition that it uses.
    pub fn variables(&self) -> Vec<VarId> {
        let own = |variable: &&VarId| self.repeat.iter().all(|level| level.variable != **variable);
        self.exprs().flat_map(Expr::variables).filter(own).copied().collect()
    }
}

/// Takes every matching token that the other takes leave, and runs a body for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForEach {
    /// Its source is the tokens of a place.
    pub over: Loop,
    /// It neither takes nor resets.
    pub body: Rule,
    pub span: Span,
}

impl ForEach {
    pub fn place(&self) -> PlaceId {
        let Op::Tokens(place) = self.over.source.op() else { panic!("`for each` ranges over a place") };
        *place
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    pub variables: Vec<Variable>,
    pub guards: Vec<Expr>,
    pub arcs: Vec<NetArc>,
    pub each: Vec<ForEach>,
    /// One more than the highest variable in use, those of loops included.
    pub slots: u32,
}

impl Rule {
    pub fn fresh_variable(&mut self) -> VarId {
        self.slots += 1;
        VarId(self.slots - 1)
    }

    pub fn variable(&self, id: VarId) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.id == id)
    }

    /// Visits every expression.
    pub fn exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.variables.iter().filter_map(Variable::defined_by).chain(&self.guards).for_each(&mut *visit);
        self.arcs.iter().flat_map(NetArc::exprs).for_each(&mut *visit);
        for each in &self.each {
            visit(&each.over.source);
            visit(&each.over.filter);
            each.body.exprs(visit);
        }
    }

    /// Its arcs, and those inside `for each`.
    pub fn all_arcs(&self) -> impl Iterator<Item = &NetArc> {
        self.arcs.iter().chain(self.each.iter().flat_map(|each| &each.body.arcs))
    }

    /// The places whose tokens decide whether and how it fires, in order.
    pub fn reads(&self) -> Vec<PlaceId> {
        let tested = self.all_arcs().filter(|arc| !matches!(arc.kind, ArcKind::Put | ArcKind::Reset));
        let mut places: Vec<PlaceId> = tested.map(|arc| arc.place).collect();
        self.exprs(&mut |expr| places.extend(expr.places()));
        places.sort_unstable();
        places.dedup();
        places
    }

    /// The places that it may change, in order. It leaves alone a place that gets back what it gave.
    pub fn writes(&self) -> Vec<PlaceId> {
        let mut places: Vec<PlaceId> =
            self.all_arcs().filter(|arc| arc.writes()).map(|arc| arc.place).collect();
        places.extend(self.each.iter().map(ForEach::place));
        places.sort_unstable();
        places.dedup();
        if self.each.is_empty() {
            let arcs = itertools::Itertools::into_group_map_by(self.arcs.iter(), |arc| arc.place);
            places.retain(|place| !gives_back(&arcs[place]));
        }
        places
    }

    /// Whether evaluating `expr` may fault, itself or through the variables that it uses.
    pub fn may_fault(&self, expr: &Expr) -> bool {
        let definitions = expr.variables().iter().filter_map(|&id| self.variable(id)?.defined_by());
        expr.may_fault() || definitions.into_iter().any(|definition| self.may_fault(definition))
    }

    /// The parts of a guard that can be tested on their own. `a and b` stays whole from the first part
    /// that may fault, since a fault there hides the rest.
    pub fn conjuncts(&self, guard: &Expr) -> Vec<Expr> {
        guard.conjuncts(&|part| self.may_fault(part))
    }

    /// Rewrites every expression, and renumbers places and declared variables.
    pub fn transform(
        &mut self,
        expr: &mut impl FnMut(&Expr) -> Expr,
        place: &impl Fn(PlaceId) -> PlaceId,
        variable: &impl Fn(VarId) -> VarId,
    ) {
        for declared in &mut self.variables {
            declared.id = variable(declared.id);
            if let Definition::Let(definition) | Definition::Pick(definition) = &mut declared.definition {
                *definition = expr(definition);
            }
        }
        self.guards.iter_mut().for_each(|guard| *guard = expr(guard));
        for arc in &mut self.arcs {
            (arc.place, arc.count, arc.token) = (place(arc.place), expr(&arc.count), expr(&arc.token));
        }
        let repeats = self.arcs.iter_mut().flat_map(|arc| &mut arc.repeat);
        for level in repeats.chain(self.each.iter_mut().map(|each| &mut each.over)) {
            *level = Loop {
                variable: variable(level.variable),
                source: expr(&level.source),
                filter: expr(&level.filter),
            };
        }
        self.each.iter_mut().for_each(|each| each.body.transform(expr, place, variable));
    }

    pub fn map_exprs(&mut self, mut expr: impl FnMut(&Expr) -> Expr) {
        self.transform(&mut expr, &|place| place, &|variable| variable);
    }

    /// Makes the tokens of binding arcs safe to match, which every engine relies on.
    ///
    /// A part that may fault moves into a guard: `take p(f(x), y)` becomes `take p(k, y); when k == f(x)`.
    pub fn normalise(&mut self, place_type: &impl Fn(PlaceId) -> Type) {
        for position in 0..self.arcs.len() {
            let arc = &self.arcs[position];
            if arc.binds() && self.may_fault(&arc.token) {
                let (token, ty) = (arc.token.clone(), place_type(arc.place));
                self.arcs[position].token = self.name_fallible_parts(&token, &ty);
            }
        }
        for each in &mut self.each {
            // The body must see which of the outer variables may fault.
            let outer = self.variables.len();
            each.body.variables.splice(0..0, self.variables.iter().cloned());
            each.body.slots = self.slots;
            each.body.normalise(place_type);
            each.body.variables.drain(..outer);
            self.slots = each.body.slots;
        }
    }

    fn name_fallible_parts(&mut self, token: &Expr, ty: &Type) -> Expr {
        if !self.may_fault(token) {
            return token.clone();
        }
        if token.is_constructor() {
            let part = |position: usize| if *token.op() == Op::Build { ty.part(position) } else { ty };
            let parts = token
                .args()
                .iter()
                .enumerate()
                .map(|(position, arg)| self.name_fallible_parts(arg, part(position)));
            return token.with(token.op().clone(), parts.collect());
        }
        let named = Variable::free(self.fresh_variable(), "", ty.clone(), token.span());
        let stand_in = named.expr();
        self.guards.push(Expr::new(Op::Eq, vec![stand_in.clone(), token.clone()], Type::Bool, token.span()));
        self.variables.push(named);
        stand_in
    }
}

impl Expr {
    /// As [`Rule::conjuncts`], for a caller that knows what may fault.
    pub fn conjuncts(&self, may_fault: &impl Fn(&Expr) -> bool) -> Vec<Expr> {
        if *self.op() != Op::And {
            return vec![self.clone()];
        }
        let (safe, rest) =
            self.args().split_at(self.args().iter().take_while(|part| !may_fault(part)).count());
        let rest = (!rest.is_empty()).then(|| Expr::logic(Op::And, rest.iter().cloned()));
        safe.iter().flat_map(|part| part.conjuncts(may_fault)).chain(rest).collect()
    }
}

/// Whether the arcs on one place put exactly what they take.
fn gives_back(arcs: &[&NetArc]) -> bool {
    let of_kind = |kind: ArcKind| {
        arcs.iter().filter(move |arc| arc.kind == kind).map(|arc| (&arc.repeat, &arc.count, &arc.token))
    };
    let mut puts: Vec<_> = of_kind(ArcKind::Put).collect();
    let mut returned =
        |take| puts.iter().position(|put| *put == take).map(|position| puts.swap_remove(position)).is_some();
    of_kind(ArcKind::Reset).next().is_none() && of_kind(ArcKind::Take).all(&mut returned) && puts.is_empty()
}
