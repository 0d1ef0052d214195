//! What must hold of any model that a reader accepts.

use medusa::format::pomdp;
use medusa::pomdp::Model;
use medusa::solve::point_based::{Options, solve};

/// Larger models are only read, or the fuzzer would spend its time on few inputs.
const MOST_CELLS: usize = 500;

/// It survives writing and reading, and a short solve gives finite, ordered bounds.
pub fn check(model: &Model) {
    let cells = model.transitions().outcomes().len() + model.observations().outcomes().len();
    if cells + model.spaces().observations.count() > MOST_CELLS {
        return;
    }
    let mut bytes = Vec::new();
    pomdp::write(model, &mut bytes).unwrap();
    let again = pomdp::read(std::str::from_utf8(&bytes).unwrap()).unwrap();
    assert_eq!((model.spaces(), model.rewards()), (again.spaces(), again.rewards()));
    assert_eq!(model.transitions().outcomes(), again.transitions().outcomes());
    if model.discount() < 1.0 {
        let solution = solve(model, &Options { work: Some(50), upper_bound: false, ..Options::default() });
        assert!(solution.lower.is_finite() && solution.upper.is_finite() && solution.lower <= solution.upper);
    }
}
