"""A robot carries on without its network, and every step is stored once."""

import json
import subprocess
import sys

import pytest
from conftest import COMMAND, Server, eventually, page

import medusa

# So long that advice is late only when the network is down, however busy the machine is.
AMPLE = 60


@pytest.fixture
def experiment(server, tiger):
    """Its prior is close to the truth, so that a copy from the start is a good one."""
    prior = {"dirichlets": [tiger.prior["dirichlets"][0] | {"counts": [85, 15]}]}
    return medusa.Experiment(tiger, prior=prior, url=server.url, budget=0)


def by_way_of(network, experiment):
    return f"{network.url}/v1/experiments/{experiment.id}"


def stored(experiment):
    return [(row.episode, row.step, row.action, row.observation, row.reward) for row in experiment.history()]


def step(episode, world, taken, **options):
    advice = episode.advice
    seen, reward, *_ = world.step(advice.action)
    taken.append((episode.id, advice.step, advice.action, seen, reward))
    return episode.report(seen, reward=reward, **options)


@pytest.mark.parametrize("cut", ["silent", "reset", "lossy", page(502), page(504), page(200), page(302), page(404)])
def test_a_mission_goes_on_when_the_network_is_cut(network, experiment, tiger, tmp_path, cut):
    world, taken, deadline = medusa.Simulator(tiger, seed=1), [], 0.01 if cut == "silent" else AMPLE
    with medusa.Controller(by_way_of(network, experiment), tmp_path / "outbox", deadline=deadline) as controller:
        episode = controller.start_episode()
        before = [step(episode, world, taken) for _ in range(10)]
        assert controller.flush(AMPLE) and (cut == "silent" or not any(advice.offline for advice in before))

        network.state = cut
        during = [step(episode, world, taken, done=left == 0) for left in reversed(range(30))]
        world.reset()
        episode = controller.start_episode()
        during += [step(episode, world, taken) for _ in range(200)]
        assert all(advice.offline for advice in during) and not controller.flush(0)
        assert cut == "silent" or controller.trouble
        # The best policy earns about 1 a step, and listening for good loses 1.
        assert sum(reward for *_, reward in taken[10:]) > 0

        network.state = "up"
        assert controller.flush(AMPLE) and controller.trouble is None
        assert cut == "silent" or not step(episode, world, taken).offline
    assert sorted(stored(experiment)) == sorted(taken)


def test_a_robot_that_is_killed_offline_resumes_its_episode_and_loses_nothing(network, experiment, tmp_path):
    url, folder = by_way_of(network, experiment), tmp_path / "outbox"
    medusa.Controller(url, folder).close()
    network.state = "reset"
    script = f"""
import os, signal, medusa
episode = medusa.Controller({url!r}, {str(folder)!r}).start_episode(id="mission")
for _ in range(3000):
    episode.report(action="listen", context={{"padding": "x" * 100}})
episode.report("hear-left", action="listen")
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    with medusa.Controller(url, folder) as controller:
        advice = controller.episode.advice
        assert (advice.episode, advice.step) == ("mission", 3001)
        assert advice.belief["tiger-left"] == pytest.approx(0.85, abs=0.02)
        assert controller.episode.report("hear-left").action == "open-right"
        assert controller.episode.answer("tiger-right").action == "open-left"
        network.state = "up"
        assert controller.flush(600)
    assert experiment.summary().steps == 3002 and len(list(folder.glob("steps-*"))) == 1
    assert experiment.episode("mission").steps()[-1].answers[0]["states"] == ["tiger-right"]


def test_the_copy_follows_what_is_learned_and_what_others_answer(network, experiment, tmp_path):
    url, folder = by_way_of(network, experiment), tmp_path / "outbox"
    with medusa.Controller(url, folder, deadline=AMPLE, refresh=0.05) as controller:
        rows = {"episode": range(2000), "action": ["listen"] * 2000, "state": ["tiger-left"] * 2000}
        experiment.import_history(rows | {"observation": ["hear-left"] * 2000})
        learned = experiment.summary().updated_at
        eventually(lambda: json.loads((folder / "copy.json").read_text())["summary"]["updated_at"] == learned)
        episode = controller.start_episode()
        experiment.episode(episode.id).answer("tiger-right")
        episode.report(action="listen")
        network.state = "reset"
        assert episode.report(action="listen", allowed_actions=["listen", "open-right"]).action == "listen"
        assert episode.advice.offline and episode.advice.belief["tiger-right"] > 0.99
        assert controller.start_episode().report("hear-left").belief["tiger-left"] > 0.98
        with pytest.raises(medusa.InputError, match="gone on from"):
            episode.report("hear-left")
        network.state = "up"


def test_a_bad_call_is_refused_offline_too_and_one_that_the_service_refuses_is_kept(network, experiment, tmp_path):
    experiment.start_episode(id="taken", learn=False).report(done=True)
    with medusa.Controller(by_way_of(network, experiment), tmp_path / "outbox", deadline=AMPLE) as controller:
        with pytest.raises(medusa.ServiceError, match="started before"):
            controller.start_episode(id="taken")
        network.state = "reset"
        episode = controller.start_episode(id="taken")
        for fields, cause in [
            ({"action": "lisen"}, "did you mean"),
            ({"time": " "}, "blank"),
            ({"rewad": 1}, "reward"),
        ]:
            with pytest.raises(medusa.InputError, match=cause):
                episode.report("hear-left", **fields)
        assert episode.report("hear-left").step == 1
        controller.start_episode(id="fresh").report("hear-left")
        network.state = "up"
        assert controller.flush(AMPLE) and "3 calls were refused" in controller.trouble
    kept = [json.loads(line) for line in (tmp_path / "outbox/refused.jsonl").read_text().splitlines()]
    assert kept[-1]["call"]["report"]["report"]["observation"] == "hear-left"
    assert [(own.id, own.steps) for own in experiment.episodes()] == [("fresh", 1), ("taken", 1)]


def test_a_folder_serves_one_controller_of_one_experiment(server, experiment, tiger, tmp_path):
    with medusa.Controller(experiment.url, tmp_path / "outbox"), pytest.raises(OSError, match="another controller"):
        medusa.Controller(experiment.url, tmp_path / "outbox")
    with pytest.raises(OSError, match=f"is for the experiment {experiment.id}"):
        medusa.Controller(medusa.Experiment(tiger, url=server.url).url, tmp_path / "outbox")
    with pytest.raises(medusa.InputError, match="must end in /v1/experiments/ID"):
        medusa.Controller(server.url, tmp_path / "other")


def test_steps_wait_for_a_key_that_works(tiger, tmp_path):
    key = subprocess.check_output([*COMMAND, "keys", "create", "--role", "controller"], cwd=tmp_path, text=True)
    server = Server(tmp_path, "--require-keys")
    try:
        experiment = medusa.Experiment(tiger, url=server.url, key=key)
        medusa.Controller(experiment.url, tmp_path / "outbox", key=key).close()
        controller = medusa.Controller(experiment.url, tmp_path / "outbox", key="mistyped", deadline=AMPLE)
        assert controller.start_episode().report("hear-left").offline and "key is unknown" in controller.trouble
        controller.close()
        with medusa.Controller(experiment.url, tmp_path / "outbox", key=key) as controller:
            assert controller.flush(AMPLE) and experiment.summary().steps == 1
    finally:
        server.kill()


def test_the_copy_heeds_an_episodes_own_rewards_and_named_sensors(network, tmp_path):
    rooms = ["a", "b", "c"]
    moves = [{"action": way, "outcomes": {way: 1}} for way in rooms]
    light = [{"outcomes": {"off": 0.9, "on": 0.1}}, {"state": "c", "outcomes": {"off": 0.2, "on": 0.8}}]
    readings = [
        {"name": "light", "outcomes": ["off", "on"], "rows": light},
        {"name": "range", "expected": {"a": 0, "b": 1, "c": 2}, "noise": 0.1},
    ]
    spec = {"discount": 0.9, "states": rooms, "actions": ["stay", *rooms], "readings": readings}
    spec |= {"transitions": [{"outcomes": {"=": 1}}, *moves], "rewards": [{"next_state": "a", "reward": 1}]}
    experiment = medusa.Experiment(medusa.Model(spec), url=network.url)
    with medusa.Controller(experiment.url, tmp_path / "outbox") as controller:
        network.state = "reset"
        assert controller.start_episode().advice.action == "a"
        goal = [{"reward": -1}, {"next_state": "b", "reward": 10, "done": True}]
        episode = controller.start_episode(id="errand", unit="robot 7", rewards=goal)
        assert episode.advice.action == "b"
        assert episode.report(action="stay", readings={"light": "on"}).belief["c"] == pytest.approx(0.8, abs=0.03)
        assert episode.report(action="stay", readings={"range": 0.05}).belief["a"] > 0.95
        episode.answer(action="b")
        network.state = "up"
        assert controller.flush(AMPLE) and controller.trouble is None
    assert experiment.episode("errand").advice.step == 2
