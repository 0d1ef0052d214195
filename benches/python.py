"""Times the Python package's calls on small and large inputs.

cargo bench --bench step      # the same steps in Rust, to subtract
python benches/python.py
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import medusa

STEPS = 20_000


def timed(call, least_seconds=0.5):
    """The median wall and CPU time of as many runs as fit."""
    runs, began = [], time.perf_counter()
    while not runs or time.perf_counter() - began < least_seconds:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def show(what, call, count=1):
    wall, cpu = (1e3 * seconds / count for seconds in timed(call))
    print(f"{what:50} {wall:12.4f} ms {cpu:12.4f} ms of CPU", flush=True)


def random_log(model, steps):
    world, rng, rows = medusa.Simulator(model, seed=0), np.random.default_rng(0), []
    for step, action in enumerate(rng.integers(len(model.actions), size=steps).tolist()):
        if step % 100 == 0:
            world.reset()
        rows.append((step // 100, model.actions[action], world.step(action)[0]))
    return pd.DataFrame(rows, columns=["episode", "action", "observation"])


def ring(size):
    slip, eye = medusa.Dirichlet("slip", ahead=4, stuck=1), medusa.Dirichlet("eye", right=4, wrong=1)
    return medusa.Model.from_functions(
        states=range(size),
        actions=[-1, 1],
        transition=lambda cell, way: slip(ahead=(cell + way) % size, stuck=cell),
        observation=lambda way, cell: eye(right=cell % 3 == 0, wrong=cell % 3 != 0),
        reward=lambda cell, way: cell == 0,
    )


def calls(name, steps, cells, folder):
    model = medusa.Model.world(name)
    log, file = random_log(model, steps), folder / f"{name}.pomdp"
    tables = model.transitions, model.sensors, model.rewards
    print(f"\n{model}, with a log of {steps:,} steps")
    show("Model.write", lambda: model.write(file))
    show("Model.read", lambda: medusa.Model.read(file))
    show("Model.from_arrays", lambda: medusa.Model.from_arrays(*tables))
    show(f"Model.from_functions, {cells:,} states", lambda: ring(cells))
    show("solve, by QMDP", lambda: medusa.solve(model, method="qmdp"))
    policy = medusa.solve(model, time_limit=1, precision=0.01).policy
    show("evaluate, 200 runs", lambda: medusa.evaluate(model, policy, runs=200))
    show("Policy.action", lambda: policy.action(model.start))
    for call in (medusa.score, medusa.smooth, medusa.learn):
        show(call.__name__, lambda call=call: call(model, log))
    show("Experiment, to its first advice", lambda: medusa.Experiment(model).start_episode())
    experiment = medusa.Experiment(model, seed=0)
    for what, call in [("import_history", lambda: experiment.import_history(log))] + [
        (what, getattr(experiment, what))
        for what in ["posterior", "model", "policy", "questions", "progress", "summary", "episodes", "history"]
    ]:
        # Only the first call does the work.
        wall, cpu = timed(call, least_seconds=0)
        print(f"{what:50} {1e3 * wall:12.4f} ms {1e3 * cpu:12.4f} ms of CPU", flush=True)
    show("start_episode", experiment.start_episode)


def steps(name):
    """As `benches/step.rs`: nothing is learned, so that no solving is timed."""
    model = medusa.Model.world(name)
    log = random_log(model, STEPS)
    pairs = list(zip(log.action.tolist(), log.observation.tolist(), strict=True))
    experiment, policy = medusa.Experiment(model, seed=0), medusa.solve(model, time_limit=1, precision=0.01).policy

    def report():
        for first in range(0, STEPS, 100):
            episode = experiment.start_episode(learn=False)
            for step, (action, seen) in enumerate(pairs[first : first + 100]):
                episode.report(seen, action=action, reward=0.0, done=step == 99)

    def execute():
        for first in range(0, STEPS, 100):
            executor = policy.executor()
            for action, seen in pairs[first : first + 100]:
                executor.step(seen, action=action)

    experiment.start_episode()
    show(f"{name}: Episode.report", report, STEPS)
    show(f"{name}: Executor.step", execute, STEPS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for world in ["tiger", "hallway"]:
            steps(world)
        calls("tiger", 100, 10, Path(folder))
        calls("hide", 100_000, 10_000, Path(folder))
