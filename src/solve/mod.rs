//! Solvers: from a model to a policy and bounds on its value.
