"""Solves POMDPs, and learns their probabilities while acting in them, with few questions to an oracle."""

from ._native import VERSION as __version__
from .controller import Controller
from .environments import Simulator, run
from .episode import Episode, ExperimentEpisode
from .errors import InputError, MedusaError, ServiceAway, ServiceError
from .experiment import Experiment
from .logs import Fit, Score, Smoothed, learn, score, smooth
from .model import Model
from .outcomes import Dirichlet, joint
from .policy import Evaluation, Executor, Policy, Solution, evaluate, solve
from .records import Advice, Posterior, Record, Table

__all__ = [
    "Advice",
    "Controller",
    "Dirichlet",
    "Episode",
    "Evaluation",
    "Executor",
    "Experiment",
    "ExperimentEpisode",
    "Fit",
    "InputError",
    "MedusaError",
    "Model",
    "Policy",
    "Posterior",
    "Record",
    "Score",
    "ServiceAway",
    "ServiceError",
    "Simulator",
    "Smoothed",
    "Solution",
    "Table",
    "__version__",
    "evaluate",
    "joint",
    "learn",
    "run",
    "score",
    "smooth",
    "solve",
]
