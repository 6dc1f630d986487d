//! What ends a script that would take too long, or never end. `docs/limits.md` lists the numbers.

use pnc_net::Expr;
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast;

use super::Elaborator;
use super::entity::Entity;

const MAX_STEPS: u64 = 20_000_000;
const MAX_OPERATIONS: usize = 50_000_000;
const MAX_LEVELS: usize = 200;
const MAX_COPIES: usize = 100_000;

impl<'db> Elaborator<'db> {
    pub(super) fn give_up(&mut self, reason: Diagnostic) {
        if self.given_up.is_none() {
            self.given_up = Some(self.with_chain(reason));
        }
    }

    pub(super) fn pass_limit(&mut self, span: Span, message: String) {
        self.give_up(Diagnostic::new(Code::Limit, span, message));
    }

    /// Counts one step of the script, and says whether it may go on.
    pub(super) fn step(&mut self, span: Span) -> bool {
        self.steps += 1;
        self.foresee_steps(self.steps, span);
        if self.steps.is_multiple_of(1024) {
            self.db.unwind_if_revision_cancelled();
        }
        self.given_up.is_none()
    }

    /// Gives up at once if the script is sure to take too many steps, before they have filled the memory.
    pub(super) fn foresee_steps(&mut self, steps: u64, span: Span) {
        if steps > MAX_STEPS {
            self.pass_limit(span, format!("the script takes more than {MAX_STEPS} steps"));
        }
    }

    /// A name that is used twice, in a value that is used twice, and so on, soon stands for too much.
    pub(super) fn unless_too_long(&mut self, term: Expr, span: Span) -> Entity<'db> {
        if term.size() <= MAX_OPERATIONS {
            return Entity::Term(term);
        }
        self.pass_limit(
            span,
            format!("written out, this expression has more than {MAX_OPERATIONS} operations"),
        );
        Entity::Unknown
    }

    /// Whether a loop may have so many generators, filters or indices.
    pub(super) fn allows_levels(&mut self, levels: usize, span: Span) -> bool {
        if levels > MAX_LEVELS {
            self.pass_limit(span, format!("this loop has more than {MAX_LEVELS} levels"));
        }
        levels <= MAX_LEVELS
    }

    /// Functions that call each other are written out along each way from one to the others.
    pub(super) fn count_copy(&mut self, function: Span) {
        self.copies += 1;
        if self.copies > MAX_COPIES {
            self.pass_limit(function, format!("functions call each other in more than {MAX_COPIES} ways"));
        }
    }

    /// Evaluates the type or the default of a parameter. None if that is what has led here.
    pub(super) fn unless_circular<T>(
        &mut self,
        written: &ast::Expr,
        evaluate: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        if self.open_parameters.contains(&written.span) {
            self.give_up(Diagnostic::new(
                Code::Circular,
                written.span,
                "this parameter is defined in terms of itself",
            ));
            return None;
        }
        self.open_parameters.push(written.span);
        let result = evaluate(self);
        self.open_parameters.pop();
        Some(result)
    }
}
