"""Models from files, arrays and functions, and their policies."""

import enum
import json
import pickle
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse
from conftest import COMMAND, ROOT

import medusa

TIGER = ROOT / "tests/offline/samples/tiger.pomdp"
# By pomdp-solve.
TIGER_VALUE = 19.3714


def same_numbers(model, other):
    parts = ["start", "transitions", "sensors", "rewards"]
    return all(np.allclose(getattr(model, part), getattr(other, part), atol=1e-12) for part in parts)


def test_a_file_is_solved_to_its_known_value(tmp_path):
    model = medusa.Model.read(TIGER)
    assert (len(model.states), len(model.actions), len(model.observations)) == (2, 3, 2)
    solution = medusa.solve(model, precision=1e-3)
    assert solution.lower - 1e-4 <= TIGER_VALUE <= solution.upper + 1e-4 <= solution.lower + 2e-3
    policy = solution.policy
    assert policy.action(model.start) == "listen"
    assert policy.value([0.5, 0.5]) == pytest.approx((policy.vectors @ model.start).max())
    for name in ["p.alpha", "p.policy"]:
        policy.write(tmp_path / name)
        assert np.allclose(medusa.Policy.read(tmp_path / name, model).vectors, policy.vectors)
    printed = subprocess.check_output([*COMMAND, "evaluate", TIGER, tmp_path / "p.alpha", "--json"])
    measured = medusa.evaluate(model, solution)
    assert vars(measured) == pytest.approx(json.loads(printed)) and measured.low < TIGER_VALUE < measured.high


def test_a_finite_horizon_is_solved_and_evaluated_exactly(tiger):
    solution = medusa.solve(tiger, horizon=2)
    assert solution.lower == pytest.approx(-1.95) == medusa.evaluate(tiger, solution).mean


def test_an_executor_follows_bayes_rule(tiger):
    robot = medusa.solve(tiger, precision=0.01).policy.executor()
    assert [robot.step("hear-left"), robot.step(None), robot.step("hear-left")] == ["listen", "listen", "open-right"]
    assert robot.belief["tiger-left"] == pytest.approx(0.85**2 / (0.85**2 + 0.15**2))


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, lambda table: [*map(scipy.sparse.csr_matrix, table)]])
def test_arrays_give_the_model_that_they_came_from(form, tmp_path):
    given = medusa.Model.world("hallway")
    model = medusa.Model.from_arrays(form(given.transitions), form(given.sensors), given.rewards, start=given.start)
    assert same_numbers(model, given) and model.states == list(range(60))
    for name in ["model.pomdp", "model.json"]:
        model.write(tmp_path / name)
        assert same_numbers(medusa.Model.read(tmp_path / name), given)


def test_rewards_may_depend_on_the_outcome_and_axes_may_be_shared():
    moves, sights = np.array([[0.25, 0.75], [1, 0]]), np.array([[0.5, 0.5], [0.1, 0.9]])
    by_next = medusa.Model.from_arrays(moves, sights, [[[0, 4]]], actions=["a", "b"])
    assert by_next.rewards.tolist() == [[3, 0], [3, 0]]
    assert medusa.Model.from_arrays(moves, sights, [[[[10, 0]]]]).rewards[0] == pytest.approx([2, 5])


class Move(enum.Enum):
    STAY = 0
    GO = 1


@dataclass(frozen=True)
class Room:
    number: int


def corridor(**changes):
    slip, eye = medusa.Dirichlet("slip", ahead=3, stuck=1), medusa.Dirichlet("eye", right=4, wrong=1)

    def transition(room, move):
        return slip(ahead=Room((room.number + 1) % 3), stuck=room) if move is Move.GO else room

    def observation(move, room):
        return medusa.joint(*(eye(right=lit, wrong=not lit) for lit in (room.number == 1, room.number == 2)))

    def reward(room, move, reached):
        return 8 if (room, reached) == (Room(1), Room(2)) else 0

    functions = {"transition": transition, "observation": observation, "reward": reward}
    return medusa.Model.from_functions(**{"start": Room(0), "actions": Move, **functions, **changes})


def test_functions_find_the_states_and_tie_the_rows():
    model = corridor()
    assert model.states == [Room(0), Room(1), Room(2)] and len(model.observations) == 4
    assert model.transitions[1, 2] == pytest.approx([0.75, 0, 0.25])
    assert model.sensors[0, 1, model.observations.index((True, False))] == pytest.approx(0.64)
    assert model.rewards[1] == pytest.approx([0, 6, 0])
    copy = pickle.loads(pickle.dumps(model))
    assert same_numbers(copy, model) and (copy.states, copy.prior) == (model.states, model.prior)

    experiment = medusa.Experiment(model)
    assert [own["name"] for own in experiment.posterior().dirichlets] == ["slip", "eye"]
    episode = experiment.start_episode(allowed_actions=[Move.STAY])
    assert (episode.advice.action, episode.advice.belief) == (Move.STAY, {Room(0): 1})
    episode.report((True, False), action=Move.GO)
    assert episode.answer(Room(1)).belief[Room(1)] > 0.99
    assert (episode.steps()[0].action, episode.steps()[0].observation) == (Move.GO, (True, False))
    rows = [{"action": Move.GO, "observation": (True, False), "next_state": Room(1)}]
    assert medusa.smooth(model, rows).path == [Room(0), Room(1)]
    assert medusa.score(model, [rows[0] | {"oracle_action": Move.GO}]).answers == 2


def test_plain_probabilities_multiply():
    model = corridor(observation=lambda move, room: medusa.joint({"a": 0.25, "b": 0.75}, {0: 0.5, 1: 0.5}, "!"))
    assert model.sensors[0, 0, model.observations.index(("b", 1, "!"))] == 0.375


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: corridor(states=[Room(0), Room(1)]), r"transition\(Room\(number=1\), .*number=2\) is not one of the"),
        (lambda: corridor(transition=lambda room, move: None), "None is not one of the states"),
        (lambda: corridor(transition=lambda room, move: [room]), "unhashable"),
        (lambda: corridor(transition=lambda room, move: {room: 0.5}), r'"STAY" and state "Room.* sums to 0.5'),
        (lambda: corridor(reward=lambda room, move: None), "the reward for state Room.* is None"),
        (lambda: corridor(start=None), "give the states, or a start"),
        (lambda: corridor(actions=[object()]), "needs a __str__"),
        (lambda: corridor(actions=[]), "action"),
        (lambda: medusa.Dirichlet("slip", ahead=1, stuck=1)(ahead=0, stock=1), "an outcome for each of"),
        (lambda: medusa.Model.from_arrays(np.ones((2, 3, 2)) / 2, np.eye(3)), r"\(2, 3, 2\), but .* is \(2, 3, 3\)"),
        (lambda: medusa.Model.from_arrays(np.eye(2), np.eye(2), [1, 2]), r"rewards has the shape \(2,\)"),
        (lambda: medusa.Model.from_arrays([[1, 0], [np.nan, 1]], np.eye(2)), "holds NaN"),
        (lambda: medusa.Model.from_arrays(np.eye(2), np.eye(2), start=[1]), "each of 2 states"),
        (lambda: medusa.Model.from_arrays(np.eye(2), np.eye(2), states="aa"), '"a"'),
        (lambda: medusa.Model("discount: 0.9\nstates: a\nactions: b\nobservations: c\nT: z identity"), "line 5"),
        (lambda: medusa.solve(corridor(discount=1)), "needs a horizon"),
        (lambda: medusa.solve(corridor(), method="exakt"), 'did you mean "exact"'),
        (lambda: medusa.solve(corridor(), precision=0), "above 0"),
        (lambda: medusa.evaluate(corridor(), medusa.solve(medusa.Model.read(TIGER), method="qmdp")), "policy's states"),
    ],
)
def test_an_error_names_its_cause(make, cause):
    with pytest.raises(medusa.InputError, match=cause):
        make()


def test_a_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        medusa.Model.read(tmp_path / "none.pomdp")
