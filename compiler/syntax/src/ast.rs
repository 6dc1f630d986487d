//! The syntax tree. Types, patterns and expressions share one form, which analysis sorts out.

use pnc_source::Span;
use smol_str::SmolStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub text: SmolStr,
    pub span: Span,
}

/// Anything that stands in a file or in a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub kind: MemberKind,
    pub public: bool,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberKind {
    Error,
    Use(Use),
    Const(Constant),
    Param(Constant),
    Type(Name, Expr),
    Function(Function),
    Condition(Name, Vec<Parameter>, Expr),
    Module(Module),

    Place {
        name: Declared,
        ty: Option<Expr>,
        initial: Option<Expr>,
    },
    Transition(Transition),
    Instance(Declared, Expr),
    /// `pub door = inner.gate;`
    Promote(Declared, Expr),
    Let(Let),
    If(Expr, Vec<Member>, Vec<Member>),
    For(Vec<Iteration>, Vec<Member>),

    Fuse(Vec<Expr>, Option<Declared>),
    Signal {
        sources: Vec<Expr>,
        targets: Vec<Expr>,
    },
    Expand {
        target: Expr,
        begin: Expr,
        end: Expr,
    },
    Init(Expr, Expr),
    Extend(Expr, Vec<Clause>),
    Remove {
        nodes: Vec<Expr>,
        from: Option<Expr>,
    },
    Vary(Name, Expr),
    Property(Property),
    Fair {
        strong: bool,
        targets: Vec<Expr>,
    },

    Variable {
        name: Name,
        ty: Expr,
        initial: Expr,
    },
    Invariant(Contract),
    Service(Service),
    /// One that has no name is called `run`.
    Run(Declared, Vec<Step>),
    /// An end is none for `any`.
    Link(Option<Expr>, Option<Expr>),

    Given(Expr, Expr),
    Mock(Expr, Option<Expr>),
    Expect(Expr),
    Cases(Cases),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Use {
    /// `use a::b;`: an item of a file, or a file as a whole.
    One(Vec<Name>, Option<Name>),
    /// `use a::{b, c as d};`
    Several(Vec<Name>, Vec<(Name, Option<Name>)>),
    /// `use a::*;`
    All(Vec<Name>),
    /// `use "legacy.pnml" as Legacy;`
    Net(Name, Name),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    pub name: Name,
    pub ty: Option<Expr>,
    pub value: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Empty where a syntax error stands in the place of one parameter or more.
    pub name: Name,
    pub ty: Expr,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub any: bool,
    pub result: Option<Expr>,
    pub rounding: Option<Name>,
    pub body: FunctionBody,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FunctionBody {
    Block(Expr),
    Table { path: Name, interpolate: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleKind {
    Module,
    Scenario,
    Interface,
    Component,
    Test,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub kind: ModuleKind,
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub interfaces: Vec<Expr>,
    /// The component that a test is of.
    pub subject: Option<Expr>,
    /// The word after `as`, in a scenario that reads another one otherwise.
    pub reading: Option<Name>,
    pub members: Vec<Member>,
}

/// The name in a declaration. With indices, as in `seat[i in 0..n]`, it declares a family.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    pub name: Name,
    pub indices: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transition {
    pub name: Declared,
    pub passive: bool,
    pub parameters: Vec<Parameter>,
    /// None in an interface.
    pub body: Option<Vec<Clause>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub is_measure: bool,
    pub name: Declared,
    pub requirements: Vec<Name>,
    pub formula: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Let {
    pub pattern: Expr,
    pub ty: Option<Expr>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cases {
    Listed(Vec<Expr>),
    File(Name),
}

/// An invariant, an assertion, or a clause of a service's contract.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contract {
    pub name: Option<Name>,
    pub condition: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceKind {
    Provides,
    Requires,
    Sends,
    Receives,
}

/// A service, or one end of a message's way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub kind: ServiceKind,
    pub name: Declared,
    pub parameters: Vec<Parameter>,
    pub result: Option<Expr>,
    pub pre: Vec<Contract>,
    pub post: Vec<Contract>,
    pub body: Option<Vec<Step>>,
}

/// One statement of a service or of a `run` block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StepKind {
    Error,
    Let(Let),
    Choose(Name, Expr),
    Assign(Expr, Expr),
    Call(Expr),
    Send(Expr),
    Receive(Trigger),
    Assert(Contract),
    Return(Option<Expr>),
    Break,
    Goto(Name),
    Delay(Expr),
    If(Expr, Vec<Step>, Vec<Step>),
    While(Expr, Vec<Step>),
    Loop(Vec<Step>),
    For(Expr, Vec<Step>),
    Atomic(Vec<Step>),
    Select(Vec<Arm>),
    Automaton(Vec<(Name, Vec<Arm>)>),
}

/// One way out of a `select` or of a state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arm {
    pub trigger: Trigger,
    /// That of the trigger.
    pub span: Span,
    pub body: Vec<Step>,
}

/// What is waited for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trigger {
    pub message: Option<Expr>,
    pub guard: Option<Expr>,
}

/// One statement of a transition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    pub kind: ClauseKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClauseKind {
    Error,
    Arcs(ArcWord, Vec<ArcItem>),
    When(Expr),
    Let(Let),
    /// Each name with the type or the list that it is chosen from.
    Choose(Vec<(Name, Expr)>),
    Priority(Expr),
    Timing(Timing),
    If(Expr, Vec<Clause>, Vec<Clause>),
    For(Vec<Iteration>, Vec<Clause>),
    ForEach {
        tokens: Expr,
        filter: Option<Expr>,
        body: Vec<Clause>,
    },
}

/// A delay or a weight is a number or a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Timing {
    Delay(Expr),
    Rate(Expr),
    Weight(Expr),
    Decision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArcWord {
    Take,
    Put,
    Read,
    Absent,
    Reset,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArcItem {
    pub tokens: Expr,
    pub repeat: Vec<Iteration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Iteration {
    /// `x in T`, or a place with a pattern.
    For(Expr),
    If(Expr),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expr {
    pub kind: Box<ExprKind>,
    pub span: Span,
    pub(crate) height: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExprKind {
    Error,
    Integer(SmolStr),
    Real(SmolStr),
    Text(SmolStr),
    Bool(bool),
    Wildcard,
    Name(SmolStr),
    /// `a::b`
    Qualified(Expr, Name),
    /// `a.b` or `a.0`
    Member(Expr, Name),
    Index(Expr, Vec<Expr>),
    Call(Expr, Vec<Argument>),
    With(Expr, Vec<Argument>),
    WithItems(Expr, Vec<(Expr, Expr)>),
    /// With one item, only brackets.
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    Comprehension(Expr, Vec<Iteration>),
    /// `..rest`
    Rest(Expr),
    /// `3 of x`
    Times(Expr, Expr),
    Not(Expr),
    Negate(Expr),
    /// `and` if true, `or` if false, of two or more.
    Junction(bool, Vec<Expr>),
    Binary(Operator, Expr, Expr),
    If(Expr, Expr, Expr),
    Block(Vec<Let>, Expr),
    /// The word, its time bound, and its operands.
    Temporal(&'static str, Option<Expr>, Vec<Expr>),
    /// `forall` if true, `exists` if false.
    Quantifier(bool, Vec<Iteration>, Expr),

    /// The word `type`.
    TypeOfTypes,
    Grid {
        range: Expr,
        step: Expr,
        cells: bool,
    },
    Enum(Vec<Name>),
    Record(Vec<Parameter>),
    FunctionType {
        parameters: Vec<Expr>,
        any: bool,
        result: Expr,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: Option<Name>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Implies,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    In,
    Else,
    /// Only as an argument.
    After,
    /// `a..b`
    UpTo,
    /// `a..=b`
    Through,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Member {
    /// These statements, and those in their loops and branches.
    pub fn nested(members: &[Member]) -> Vec<&Member> {
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(members.iter().rev()));
        while let Some(member) = pending.pop() {
            found.push(member);
            match &member.kind {
                MemberKind::If(_, then, otherwise) => pending.extend(then.iter().chain(otherwise).rev()),
                MemberKind::For(_, body) => pending.extend(body.iter().rev()),
                _ => {}
            }
        }
        found
    }

    /// The place, transition, service or instance that it declares.
    pub fn node(&self) -> Option<&Declared> {
        use MemberKind::*;
        match &self.kind {
            Place { name, .. } | Instance(name, _) | Promote(name, _) | Fuse(_, Some(name)) => Some(name),
            Transition(transition) => Some(&transition.name),
            Service(self::Service { name, .. }) | Run(name, _) => Some(name),
            _ => None,
        }
    }

    /// Its name, also if only reports use that.
    pub fn declared_name(&self) -> Option<&Name> {
        match &self.kind {
            MemberKind::Property(property) => Some(&property.name.name),
            MemberKind::Invariant(contract) => contract.name.as_ref(),
            _ => self.name(),
        }
    }

    /// The name that it declares, for expressions to use.
    pub fn name(&self) -> Option<&Name> {
        match &self.kind {
            MemberKind::Const(constant) | MemberKind::Param(constant) => Some(&constant.name),
            MemberKind::Type(name, _)
            | MemberKind::Condition(name, ..)
            | MemberKind::Variable { name, .. }
            | MemberKind::Use(Use::Net(_, name)) => Some(name),
            MemberKind::Function(Function { name, .. }) | MemberKind::Module(Module { name, .. }) => {
                Some(name)
            }
            _ => self.node().map(|declared| &declared.name),
        }
    }
}

impl Module {
    /// `scenario name = model as reading;` holds one instance of the model, which is named for the reading.
    pub(crate) fn read_as(name: Name, model: Expr, reading: Name) -> Module {
        let (span, instance) = (model.span, Declared { name: reading.clone(), indices: Vec::new() });
        Module {
            kind: ModuleKind::Scenario,
            name,
            parameters: Vec::new(),
            interfaces: Vec::new(),
            subject: None,
            reading: Some(reading),
            members: vec![Member { kind: MemberKind::Instance(instance, model), public: false, span }],
        }
    }

    /// What stands before the `as`.
    pub fn model(&self) -> Option<&Expr> {
        match (&self.reading, &self.members.first()?.kind) {
            (Some(_), MemberKind::Instance(_, model)) => Some(model),
            _ => None,
        }
    }
}

impl ServiceKind {
    pub fn word(self) -> &'static str {
        match self {
            ServiceKind::Provides => "provides",
            ServiceKind::Requires => "requires",
            ServiceKind::Sends => "sends",
            ServiceKind::Receives => "receives",
        }
    }
}

impl ArcItem {
    /// Its place and its token, without the `n of`.
    pub fn single(&self) -> &Expr {
        if let ExprKind::Times(_, single) = &*self.tokens.kind { single } else { &self.tokens }
    }
}

impl Iteration {
    pub fn expr(&self) -> &Expr {
        let (Iteration::For(expr) | Iteration::If(expr)) = self;
        expr
    }
}

impl Expr {
    pub fn name(&self) -> Option<&SmolStr> {
        if let ExprKind::Name(name) = &*self.kind { Some(name) } else { None }
    }

    /// The two sides of `pattern in source`.
    pub fn membership(&self) -> Option<(&Expr, &Expr)> {
        if let ExprKind::Binary(Operator::In, pattern, source) = &*self.kind {
            Some((pattern, source))
        } else {
            None
        }
    }

    /// What is called and with what, or the expression itself if it is no call.
    pub fn as_call(&self) -> (&Expr, Option<&[Argument]>) {
        match &*self.kind {
            ExprKind::Call(callee, arguments) => (callee, Some(arguments)),
            _ => (self, None),
        }
    }

    /// The bare names that stand anywhere in it.
    pub fn names(&self) -> impl Iterator<Item = &SmolStr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|expr| pending.extend(expr.kind.children())))
            .filter_map(Expr::name)
    }

    pub fn mentions(&self, wanted: &impl Fn(&SmolStr) -> bool) -> bool {
        self.names().any(wanted)
    }
}

impl ExprKind {
    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match self {
            Error | Integer(_) | Real(_) | Text(_) | Bool(_) | Wildcard | Name(_) | TypeOfTypes | Enum(_) => {
                Vec::new()
            }
            Qualified(inner, _) | Member(inner, _) | Rest(inner) | Not(inner) | Negate(inner) => vec![inner],
            Times(left, right) | Binary(_, left, right) | Grid { range: left, step: right, .. } => {
                vec![left, right]
            }
            If(condition, then, otherwise) => vec![condition, then, otherwise],
            Tuple(items) | List(items) | Junction(_, items) => items.iter().collect(),
            Index(base, items) | FunctionType { parameters: items, result: base, .. } => {
                items.iter().chain([base]).collect()
            }
            Call(base, arguments) | With(base, arguments) => {
                arguments.iter().map(|it| &it.value).chain([base]).collect()
            }
            WithItems(base, pairs) => {
                pairs.iter().flat_map(|(index, item)| [index, item]).chain([base]).collect()
            }
            Comprehension(body, over) | Quantifier(_, over, body) => {
                over.iter().map(Iteration::expr).chain([body]).collect()
            }
            Block(lets, body) => lets
                .iter()
                .flat_map(|it| it.ty.iter().chain([&it.pattern, &it.value]))
                .chain([body])
                .collect(),
            Temporal(_, window, operands) => window.iter().chain(operands).collect(),
            Record(fields) => {
                fields.iter().flat_map(|field| field.default.iter().chain([&field.ty])).collect()
            }
        }
    }
}
