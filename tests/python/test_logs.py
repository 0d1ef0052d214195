"""Learning, scoring and smoothing, on files, arrays and data frames."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import COMMAND, ROOT

import medusa

PUMP, LOG, PRIOR = (ROOT / "examples/inspections" / name for name in ["pump.json", "log.csv", "prior.json"])
TRANSITIONS, SENSORS = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
SEEN = [0, 2, None, 2, 1, 0]


def forward_backward():
    """The log-likelihood of `SEEN`, and the state probabilities from the start on."""
    steps = [TRANSITIONS * (1 if seen is None else SENSORS[:, seen]) for seen in SEEN]
    forward, backward = [np.array([0.5, 0.5])], [np.ones(2)]
    for step, reverse in zip(steps, reversed(steps), strict=True):
        forward.append(forward[-1] @ step)
        backward.insert(0, reverse @ backward[0])
    return np.log(forward[-1].sum()), np.array(forward) * backward / forward[-1].sum()


@pytest.mark.parametrize(
    "log",
    [
        SEEN,
        np.array(SEEN, dtype=float),
        np.array(SEEN, dtype=np.float32).reshape(-1, 1),
        {"observation": SEEN},
        [{"observation": seen} for seen in SEEN],
        pd.Series(SEEN),
        pd.DataFrame({"Observation": pd.array(SEEN, dtype="Int64"), "episode": "a"}).set_index("episode"),
        pd.DataFrame({"observation": SEEN, "time": pd.date_range("2024-01-01", periods=6)})[::-1],
    ],
)
@pytest.mark.parametrize("observations", [None, ["low", "middle", "high"]])
def test_every_form_of_a_log_gives_the_forward_backward_result(log, observations):
    model = medusa.Model.from_arrays(TRANSITIONS, SENSORS, observations=observations)
    log_likelihood, chances = forward_backward()
    assert medusa.score(model, log).log_likelihood == pytest.approx(log_likelihood, abs=1e-5)
    smoothed = medusa.smooth(model, log)
    assert np.allclose(smoothed.probabilities, chances, atol=1e-5)
    assert smoothed.to_pandas()["p(1)"].tolist() == smoothed.probabilities[:, 1].tolist()


def test_a_data_frame_is_learned_from_as_the_command_line_does_its_file():
    flags = ["--prior", PRIOR, "--step-length", "1 month", "--idle-action", "run", "--ask", "3", "--json"]
    printed = json.loads(subprocess.check_output([*COMMAND, "learn", PUMP, LOG, *flags]))
    options = {"prior": json.loads(PRIOR.read_text()), "step_length": "1 month", "idle_action": "run", "ask": 3}
    for log in [LOG, pd.read_csv(LOG)]:
        fit = medusa.learn(medusa.Model.read(PUMP), log, **options)
        assert fit.log_likelihood == pytest.approx(printed["log_likelihood"])
        assert fit.held_out_log_likelihood == pytest.approx(printed["held_out_log_likelihood"])
        assert [own["mean"] for own in fit.posterior.dirichlets] == [own["mean"] for own in printed["dirichlets"]]
        assert [own.step for own in fit.questions] == [own["step"] for own in printed["questions"]]


def test_learning_goes_on_from_a_fit(tiger):
    rows = {"action": ["listen"] * 200, "observation": ["hear-left"] * 180 + ["hear-right"] * 20}
    fit = medusa.learn(tiger, rows | {"state": ["tiger-left"] * 200, "episode": range(200)})
    [hearing] = medusa.Experiment(fit.model).posterior().dirichlets
    assert hearing["mean"][0] == pytest.approx(0.9, abs=0.02) and hearing["low"][0] > 0.8
    assert "<table>" in fit._repr_html_() and "Fit to 200 steps" in repr(fit)


def test_a_bad_row_or_option_is_named(tiger):
    with pytest.raises(medusa.InputError, match=r'(?s)line 3.*did you mean "hear-left".*line 2 is the log\'s first'):
        medusa.score(tiger, {"action": ["listen"] * 2, "observation": ["hear-left", "hear-lift"]})
    with pytest.raises(medusa.InputError, match="action has 1, observation has 2"):
        medusa.score(tiger, {"action": ["listen"], "observation": ["hear-left"] * 2})
    with pytest.raises(medusa.InputError, match='did you mean "reliability"'):
        medusa.score(tiger, ["hear-left"], reliabilty=0.9)
    with pytest.raises(medusa.InputError, match="no steps"):
        medusa.learn(tiger, {"action": [], "observation": []})


def test_a_unit_that_differs_is_found_in_a_log_and_in_an_experiment(tiger):
    rights = {"deaf": 50, **{f"robot {number}": 90 for number in range(5)}}
    log = [
        {"episode": f"{unit} {at}", "unit": unit, "action": "listen", "state": "tiger-left"}
        | {"observation": "hear-left" if at * 37 % 100 < right else "hear-right"}
        for at in range(200)
        for unit, right in rights.items()
    ]
    experiment = medusa.Experiment(tiger, seed=1)
    experiment.import_history(log)
    for units in [medusa.learn(tiger, log).units, experiment.units()]:
        assert len(units) == 6 and [unit.name for unit in units if unit.stands_out] == ["deaf"]
    assert experiment.posterior("deaf")["hearing"]["correct"] == pytest.approx(0.5, abs=0.1)
    assert experiment.model("robot 1").sensors[0, 0, 0] == pytest.approx(0.9, abs=0.06)
