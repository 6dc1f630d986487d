//! Bounds on what a file may expand to, so that a small one cannot ask for endless work.

use std::cell::Cell;

use pnc_net::{Expr, deep};
use pnc_source::Code;

use crate::Result;
use crate::xml::Element;

const MAX_NESTING: usize = 1_000;
/// Granted to every file, besides one for each of its bytes.
const OPERATIONS: usize = 2_000_000;

pub struct Budget {
    left: Cell<usize>,
    depth: Cell<usize>,
}

impl Budget {
    pub fn for_file(text: &str) -> Budget {
        Budget { left: Cell::new(OPERATIONS + text.len()), depth: Cell::new(0) }
    }

    pub fn spend(&self, operations: usize, at: Element) -> Result<()> {
        let left = self.left.get().checked_sub(operations);
        self.left.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(|| {
            let limit = format!("{OPERATIONS} operations more than the file has bytes");
            at.diagnostic(Code::Limit, format!("written out, the expressions pass the limit of {limit}"))
        })
    }

    /// Pays for an expression that repeats its parts: they are shared here, but every pass walks each copy.
    pub fn spend_on(&self, expr: &Expr, at: Element) -> Result<()> {
        self.spend(expr.size(), at)
    }

    /// Pays for a part of the file that may be read any number of times.
    pub fn reread(&self, element: Element) -> Result<()> {
        self.spend(element.length() / 32, element)
    }

    /// Runs one level of a recursion over the file.
    pub fn nested<T>(&self, at: Element, level: impl FnOnce() -> Result<T>) -> Result<T> {
        self.spend(1, at)?;
        if self.depth.get() == MAX_NESTING {
            return Err(
                at.diagnostic(Code::Limit, format!("the nesting passes the limit of {MAX_NESTING} levels"))
            );
        }
        self.depth.update(|depth| depth + 1);
        let result = deep(level);
        self.depth.update(|depth| depth - 1);
        result
    }
}
