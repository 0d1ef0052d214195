//! Simulated worlds, and runs of learners in them.
