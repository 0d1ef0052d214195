"""An experiment is the same in this process, in a database and in a service."""

import gc
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from conftest import eventually, page

import medusa


@pytest.fixture(params=["process", "database", "service"])
def place(request, tmp_path):
    if request.param == "service":
        return {"url": request.getfixturevalue("server").url, "pace": "lockstep"}
    return {"database": tmp_path / "a lab?.db"} if request.param == "database" else {}


def play(seed, episodes=10, **place):
    tiger = medusa.Model.world("tiger")
    experiment = medusa.Experiment(tiger, budget=10, seed=seed, **place)
    return experiment, medusa.run(medusa.Simulator(tiger, steps=60), experiment, episodes, seed=seed)


def returns(seed):
    return play(seed, episodes=2)[1]


def test_the_same_seed_gives_the_same_run_in_the_process_and_by_url(server):
    (here, own), (there, others) = play(3), play(3, url=server.url, pace="lockstep")
    assert own == others and here.history() == there.history()
    assert here.posterior() == there.posterior()
    assert here.posterior()["hearing"]["correct"] == pytest.approx(0.85, abs=0.07)
    assert (here.summary().steps, here.summary().total_reward) == (600, sum(own))


def test_every_method_works_in_every_place(place, tiger, tmp_path):
    experiment = medusa.Experiment(tiger, name="<b>", learner={"query_rule": "always"}, budget=2, seed=1, **place)
    episode = experiment.start_episode(id="a/b ü?", start=[0.9, 0.1], context={"frame": 7})
    assert episode.advice.query and episode.advice.belief["tiger-left"] == pytest.approx(0.9)
    episode.report("hear-left", action="listen", reward=np.float32(-1), time=12.5)
    episode.report(likelihoods=np.array([0.8, 0.2]), action="listen", allowed_actions=["open-left"])
    assert (episode.advice.step, episode.advice.action) == (2, "open-left")

    first, second = experiment.queries()
    assert (first.step, first.context, second.time) == (0, {"frame": "7"}, "12.5")
    experiment.episode(first.episode).answer("tiger-right", step=first.step, source="me")
    episode.answer(step=1, declined=True)
    assert not experiment.queries() and episode.steps()[0].answers[0]["source"] == "me"
    episode.retract(0)
    assert [query.step for query in experiment.queries()] == [0]
    assert [row.action for row in episode.values()] == tiger.actions
    assert episode.report("hear-left", done=True).action is None and episode.done
    episode.set_learn(False)
    assert [(own.steps, own.learn) for own in experiment.episodes()] == [(3, False)]

    rows = {"episode": range(300), "action": ["listen"] * 300, "state": ["tiger-left"] * 300}
    assert (
        experiment.import_history(rows | {"observation": ["hear-left", "hear-left", "hear-right"] * 100}).steps == 300
    )
    assert experiment.model().sensors[0, 0, 0] == pytest.approx(2 / 3, abs=0.02)
    assert experiment.episode("0").report("hear-left", action="listen").step == 2
    assert experiment.policy().action("tiger-left") == "open-right"
    assert experiment.progress().regret >= 0 and len(experiment.questions(1)) <= 1
    assert experiment.configure(oracle={"budget": None}).oracle == {} and experiment.start_episode().advice.query
    experiment.write_history(tmp_path / "log.csv")
    assert medusa.score(tiger, tmp_path / "log.csv").steps == medusa.score(tiger, experiment.history()).steps == 304
    assert "&lt;b&gt;" in experiment._repr_html_() and "hearing" in repr(experiment.posterior())
    assert len(experiment.plot().lines) == 1 and len(experiment.posterior().plot().get_yticks()) == 2
    assert experiment.curves().to_pandas()["steps"].max() == 304

    experiment.delete()
    with pytest.raises(medusa.ServiceError, match="no experiment") as refusal:
        experiment.summary()
    assert refusal.value.status == 404


def test_a_refused_call_names_its_cause_and_changes_nothing(place, tiger):
    with pytest.raises(medusa.InputError, match='/learner/candidats: .*did you mean "candidates"'):
        medusa.Experiment(tiger, learner={"candidats": 3}, **place)
    experiment = medusa.Experiment(tiger, **place)
    episode = experiment.start_episode()
    for fields, cause in [({"action": "lisen"}, 'did you mean "listen"'), ({"reward": np.nan}, "must be finite")]:
        with pytest.raises(medusa.InputError, match=cause):
            episode.report("hear-left", **fields)
    with pytest.raises(medusa.ServiceError, match="has not reached step 4"):
        episode.answer("tiger-left", step=4)
    assert episode.report("hear-left", done=True).step == experiment.summary().steps == 1
    with pytest.raises(medusa.InputError, match="is done"):
        episode.report("hear-left")


def test_an_experiment_in_a_database_is_there_afterwards(tmp_path):
    experiment, _ = play(1, episodes=1, database=tmp_path / "lab.db", name="first")
    medusa.Experiment(experiment.model(), database=tmp_path / "lab.db")
    del experiment
    gc.collect()
    assert medusa.Experiment.open(tmp_path / "lab.db", "first").summary().steps == 60
    with pytest.raises(medusa.InputError, match="2 experiments match.*'first'"):
        medusa.Experiment.open(tmp_path / "lab.db")


def test_an_episode_outlives_the_handle_on_its_experiment(tiger):
    episode = medusa.Experiment(tiger).start_episode()
    gc.collect()
    assert [episode.report("hear-left", action="listen").step for _ in range(500)][-1] == 500
    assert episode.answer("tiger-left", step=3).step == 500 and episode.steps()[3].answers


@pytest.mark.parametrize("failure", [page(502), page(503), page(504), "reset", "lossy"])
def test_a_call_is_repeated_and_counts_once(network, tiger, failure):
    def after_two_failures(call):
        def mend(enough):
            eventually(lambda: network.failures >= enough)
            network.state = "up"

        network.state = failure
        threading.Thread(target=mend, args=[network.failures + 2]).start()
        return call()

    experiment = after_two_failures(lambda: medusa.Experiment(tiger, url=network.url))
    episode = after_two_failures(experiment.start_episode)
    after_two_failures(lambda: episode.report("hear-left"))
    summary = medusa.Experiment.open(network.url).summary()
    assert (summary.episodes, summary.steps) == (1, 1)


def test_patience_ends(network, tiger):
    network.state = page(504)
    with pytest.raises(medusa.ServiceAway, match="504"):
        medusa.Experiment(tiger, url=network.url, patience=0.2)


def test_threads_share_an_experiment(tiger):
    experiment = medusa.Experiment(tiger, budget=5)

    def work(seed):
        medusa.run(medusa.Simulator(tiger, steps=50), experiment, 3, seed=seed)
        experiment.import_history({"episode": [f"log {seed}"], "action": ["listen"], "observation": ["hear-left"]})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    assert experiment.summary().steps == sum(own.steps for own in experiment.episodes()) == 8 * 151


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_run_experiments_of_their_own():
    expected = [returns(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(returns, range(2)).get(300) == expected
    assert returns(0) == expected[0]


def test_one_call_runs_a_gymnasium_environment():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    moves, prizes = np.zeros((4, 16, 16)), np.zeros((4, 16))
    for cell, by_action in lake.unwrapped.P.items():
        for action, [(_, reached, prize, _)] in by_action.items():
            moves[action, cell, reached], prizes[action, cell] = 1, prize
    model = medusa.Model.from_arrays(moves, np.eye(16), prizes, actions=["left", "down", "right", "up"])
    experiment = medusa.Experiment(model, prior={"unseen": 0}, seed=1)
    assert medusa.run(lake, experiment, 3, locate=lambda cell: cell, explore=False) == [1, 1, 1]
    assert medusa.run(lake, experiment, steps=2, start=0) == [0]
    assert [(own.steps, own.done) for own in experiment.episodes()] == [(2, True), *[(6, True)] * 3]
