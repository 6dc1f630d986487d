//! The range of the results in each table that a net uses.

use std::sync::Arc;

use itertools::Itertools;
use pnc_analysis::Database;
use pnc_net::{Evaluator, Function, Net};
use pnc_source::{Span, counted};
use salsa::Database as _;

const MAX_ROWS: u64 = 20_000;

/// The name of each function that gives numbers, with a remark on them.
pub fn ranges(db: &Database, net: &Net) -> Vec<(Span, String)> {
    // All tables share one allowance of steps.
    let mut evaluator = Evaluator::pure();
    net.functions().iter().filter_map(|it| Some((it.span, range(db, &mut evaluator, it)?))).collect()
}

fn range(db: &Database, evaluator: &mut Evaluator, function: &Arc<Function>) -> Option<String> {
    let types = function.parameters.iter().map(|(_, ty)| ty).collect_vec();
    let rows = types.iter().try_fold(1, |rows: u64, ty| rows.checked_mul(ty.size()?))?;
    if rows > MAX_ROWS || !function.result.is_number() || types.iter().any(|ty| ty.has_cells()) {
        return None;
    }
    let (mut results, mut faults) = (Vec::new(), 0u64);
    for row in types.iter().map(|ty| ty.values().collect_vec()).multi_cartesian_product() {
        db.unwind_if_revision_cancelled();
        match evaluator.call(function, &row, function.span) {
            Ok(choices) if function.any => results.extend_from_slice(choices.items()),
            Ok(result) => results.push(result),
            Err(fault) if fault.as_limit().is_some() => return None,
            Err(_) => faults += 1,
        }
    }
    let (least, most) = results.iter().minmax().into_option()?;
    let range =
        format!("its results go from {} to {}", function.result.show(least), function.result.show(most));
    Some(if faults == 0 { range } else { format!("{range}, with a fault in {}", counted(faults, "row")) })
}
