//! Writes expressions in PNS, for those that have no source text to quote.

use itertools::Itertools;

use crate::{
    Expr, Fold, LabelId, Loop, Measure, Net, Op, PlaceId, Rounding, Temporal, Type, Value, VarId, deep,
};

/// How the things in an expression are named.
pub struct Printer<'a> {
    pub place: Box<dyn Fn(PlaceId) -> String + 'a>,
    pub label: Box<dyn Fn(LabelId) -> String + 'a>,
    pub variable: Box<dyn Fn(VarId) -> String + 'a>,
    pub value: Box<ShowValue<'a>>,
    pub ty: Box<dyn Fn(&Type) -> String + 'a>,
}

type ShowValue<'a> = dyn Fn(&Type, &Value) -> String + 'a;

impl Default for Printer<'_> {
    fn default() -> Self {
        Printer {
            place: Box::new(|place| format!("p{}", place.0)),
            label: Box::new(|label| format!("t{}", label.0)),
            variable: Box::new(|variable| format!("x{}", variable.0)),
            value: Box::new(Type::show),
            ty: Box::new(Type::to_string),
        }
    }
}

/// How tightly an expression binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Prefix,
    Implies,
    Until,
    Or,
    And,
    Not,
    Comparison,
    Range,
    Sum,
    Product,
    Sign,
    Atom,
}

impl<'a> Printer<'a> {
    pub fn of(net: &'a Net) -> Printer<'a> {
        Printer {
            place: Box::new(|place| net.place_name(place)),
            label: Box::new(|label| net.label_name(label)),
            ..Printer::default()
        }
    }

    pub fn expr(&self, expr: &Expr) -> String {
        self.operand(expr, Level::Prefix)
    }

    /// A place with a pattern: `p`, `p(x)` or `p(x, _)`.
    pub fn tokens(&self, place: PlaceId, pattern: &Expr) -> String {
        let name = (self.place)(place);
        match (pattern.op(), pattern.ty()) {
            (_, Type::Unit) => name,
            (Op::Build | Op::Const(_), Type::Product(product)) if product.fields.is_empty() => {
                name + &self.expr(pattern)
            }
            _ => format!("{name}({})", self.expr(pattern)),
        }
    }

    /// `for x in T if c`, for each level.
    pub fn loops(&self, loops: &[Loop]) -> String {
        let clause = |level: &Loop| {
            let filter = if level.filter.is_true() {
                String::new()
            } else {
                format!(" if {}", self.operand(&level.filter, Level::Implies))
            };
            format!(" for {}{filter}", self.generator(level))
        };
        loops.iter().map(clause).collect()
    }

    fn generator(&self, level: &Loop) -> String {
        format!("{} in {}", (self.variable)(level.variable), self.operand(&level.source, Level::Range))
    }

    fn operand(&self, expr: &Expr, least: Level) -> String {
        let (text, level) = deep(|| self.node(expr));
        if level < least { format!("({text})") } else { text }
    }

    fn list(&self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.expr(expr)).join(", ")
    }

    fn node(&self, expr: &Expr) -> (String, Level) {
        let args = expr.args();
        let atom = |text: String| (text, Level::Atom);
        let call = |name: &str| atom(format!("{name}({})", self.list(args)));
        let inner = |position: usize| self.operand(&args[position], Level::Atom);
        let infix = |word: &str, level: Level, operands: Level| {
            (args.iter().map(|arg| self.operand(arg, operands)).join(&format!(" {word} ")), level)
        };
        let compare = |word: &str| infix(word, Level::Comparison, Level::Range);
        let field = |ty: &Type, position: usize| match ty {
            Type::Product(product) if !product.fields.is_empty() => product.fields[position].to_string(),
            _ => position.to_string(),
        };
        let label = |word: &str, label: &LabelId| {
            let arguments = if args.is_empty() { String::new() } else { format!("({})", self.list(args)) };
            atom(format!("{word}({}{arguments})", (self.label)(*label)))
        };
        match expr.op() {
            Op::Const(Value::Number(number)) if !number.is_short_decimal() => (
                format!(
                    "{} / {}",
                    (number * &number.denominator()).as_real(),
                    number.denominator().as_real()
                ),
                Level::Product,
            ),
            Op::Const(value) => {
                let text = (self.value)(expr.ty(), value);
                let level = if text.starts_with('-') { Level::Sign } else { Level::Atom };
                (text, level)
            }
            Op::Var(variable) => atom((self.variable)(*variable)),
            Op::Wildcard | Op::Unknown => atom("_".into()),
            Op::Not => (format!("not {}", self.operand(&args[0], Level::Sign)), Level::Not),
            Op::And => infix("and", Level::And, Level::Not),
            Op::Or => infix("or", Level::Or, Level::And),
            Op::If if args[2].is_true() => (
                format!(
                    "{} implies {}",
                    self.operand(&args[0], Level::Or),
                    self.operand(&args[1], Level::Or)
                ),
                Level::Implies,
            ),
            Op::If => atom(format!(
                "if {} {{ {} }} else {{ {} }}",
                self.expr(&args[0]),
                self.expr(&args[1]),
                self.expr(&args[2])
            )),
            Op::Let(variable) => {
                self.node(&args[1].substitute(&|id| (id == *variable).then(|| args[0].clone())))
            }
            Op::Eq => compare("=="),
            Op::Ne => compare("!="),
            Op::Lt => compare("<"),
            Op::Le => compare("<="),
            Op::Gt => compare(">"),
            Op::Ge => compare(">="),
            Op::Contains => compare("in"),
            Op::Add | Op::Concat => infix("+", Level::Sum, Level::Product),
            Op::Sub => infix("-", Level::Sum, Level::Product),
            Op::Mul => infix("*", Level::Product, Level::Sign),
            Op::Div | Op::Quotient => infix("/", Level::Product, Level::Sign),
            Op::Remainder => infix("%", Level::Product, Level::Sign),
            Op::Range => infix("..=", Level::Range, Level::Sum),
            Op::Otherwise => infix("else", Level::Comparison, Level::Sum),
            Op::Neg => (format!("-{}", inner(0)), Level::Sign),
            Op::Abs => call("abs"),
            Op::Min => call("min"),
            Op::Max => call("max"),
            Op::Pow => call("pow"),
            Op::Round(Rounding::Up) => call("ceil"),
            Op::Round(Rounding::Down) => call("floor"),
            Op::Round(Rounding::Nearest) => call("round"),
            Op::Math(function) => call(function.name()),
            Op::Succ => call("succ"),
            Op::Pred => call("pred"),
            Op::Ordinal => call("ordinal"),
            Op::Len => call("len"),
            Op::Show => call("text"),
            Op::Call(function) => call(&function.name),
            Op::Recall(_) | Op::Lookup(_) | Op::Computed(_) => call("table"),
            Op::Fit(_) => self.node(&args[0]),
            Op::Build if matches!(expr.ty(), Type::Product(_)) => call(""),
            Op::Build => atom(format!("[{}]", self.list(args))),
            Op::Field(position) => atom(format!("{}.{}", inner(0), field(args[0].ty(), *position))),
            Op::WithField(position) => {
                atom(format!("{} with ({}: {})", inner(0), field(expr.ty(), *position), self.expr(&args[1])))
            }
            Op::Index => atom(format!("{}[{}]", inner(0), self.expr(&args[1]))),
            Op::WithIndex => {
                atom(format!("{} with [{}: {}]", inner(0), self.expr(&args[1]), self.expr(&args[2])))
            }
            Op::Skip(count) => atom(format!("skip({}, {count})", self.expr(&args[0]))),
            Op::Repeat => atom(format!("[{} of {}]", inner(0), self.expr(&args[1]))),
            Op::Values => ((self.ty)(expr.ty().item()), Level::Range),
            Op::Tokens(place) => atom(self.tokens(*place, &args[0])),
            Op::Count(place) if *args[0].op() == Op::Wildcard => {
                atom(format!("count({})", (self.place)(*place)))
            }
            Op::Count(place) => atom(format!("count({})", self.tokens(*place, &args[0]))),
            Op::Fold(fold, _) => self.fold(*fold, expr),
            Op::Enabled(id) => label("enabled", id),
            Op::Fires(id) => label("fires", id),
            Op::Deadlock => atom("deadlock".into()),
            Op::Faulty => atom("faulty".into()),
            Op::Temporal(operator, window) => {
                let within = window
                    .as_ref()
                    .map(|window| format!(" within({}..={})", window.from, window.to))
                    .unwrap_or_default();
                let word = format!("{}{within}", format!("{operator:?}").to_lowercase());
                match operator {
                    Temporal::Until => infix(&word, Level::Until, Level::Or),
                    _ => (format!("{word} {}", self.expr(&args[0])), Level::Prefix),
                }
            }
            Op::Measure(Measure::Chance(chance)) => {
                let (name, parameter) = chance.spelling();
                let second =
                    args[1..].iter().map(|arg| format!(", {parameter}: {}", self.expr(arg))).join("");
                atom(format!("{name}({}{second})", self.expr(&args[0])))
            }
            Op::Measure(Measure::Highest) => call("highest"),
            Op::Measure(Measure::Lowest) => call("lowest"),
            Op::Measure(measure @ (Measure::Earliest | Measure::Latest)) => {
                let name = if *measure == Measure::Earliest { "earliest" } else { "latest" };
                atom(format!("{name}({})", args.iter().map(|arg| self.expr(arg)).join(" after ")))
            }
        }
    }

    fn fold(&self, fold: Fold, expr: &Expr) -> (String, Level) {
        let (loops, body) = expr.loops();
        let comprehension = || format!("{}{}", self.operand(body, Level::Implies), self.loops(&loops));
        let quantified = |word: &str, body: Expr| {
            (
                format!(
                    "{word} {} => {}",
                    loops.iter().map(|level| self.generator(level)).join(", "),
                    self.expr(&body)
                ),
                Level::Prefix,
            )
        };
        let filters = || loops.iter().map(|level| level.filter.clone());
        match fold {
            Fold::All => quantified(
                "forall",
                Expr::logic(Op::If, [Expr::logic(Op::And, filters()), body.clone(), Expr::truth(true)]),
            ),
            Fold::Any => quantified("exists", Expr::logic(Op::And, filters().chain([body.clone()]))),
            Fold::Sum => (format!("sum({})", comprehension()), Level::Atom),
            Fold::Min => (format!("min({})", comprehension()), Level::Atom),
            Fold::Max => (format!("max({})", comprehension()), Level::Atom),
            Fold::Collect => (format!("[{}]", comprehension()), Level::Atom),
        }
    }
}
