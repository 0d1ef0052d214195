"""Learns Tiger through a client from openapi-python-client, and prints the hearing."""

import random
import sys

from medusa_client import Client
from medusa_client.api.episodes import report_step, start_episode
from medusa_client.api.experiments import create_experiment
from medusa_client.api.learning import export_policy, get_posterior
from medusa_client.api.oracle import answer_query
from medusa_client.models import (
    Advice,
    Experiment,
    NewEpisode,
    NewExperiment,
    OracleAnswer,
    OracleSettings,
    Pace,
    Posterior,
    Problem,
    StepReport,
)

SIDES = ["left", "right"]


def play(client: Client, experiment: str, rng: random.Random) -> None:
    advice, tiger = start_episode.sync(experiment, client=client, body=NewEpisode()), rng.randrange(2)
    for step in range(50):
        assert isinstance(advice, Advice) and advice.action, advice
        if advice.query:
            answer = OracleAnswer(state=f"tiger-{SIDES[tiger]}")
            assert isinstance(answer_query.sync(experiment, advice.episode, step, client=client, body=answer), Advice)
        heard = tiger ^ (rng.random() < 0.15)
        if advice.action != "listen":
            tiger, heard = rng.randrange(2), rng.randrange(2)
        report = StepReport(step=step, action=advice.action, observation=f"hear-{SIDES[heard]}", done=step == 49)
        advice = report_step.sync(experiment, advice.episode, client=client, body=report)


client, rng = Client(sys.argv[1], raise_on_unexpected_status=True), random.Random(1)
refusal = create_experiment.sync(client=client, body=NewExperiment(name="typo", world="tigre"))
assert isinstance(refusal, Problem) and refusal.errors and refusal.errors[0].pointer == "/world", refusal
new = NewExperiment(name="python", world="tiger", oracle=OracleSettings(budget=20), pace=Pace.LOCKSTEP, seed=1)
experiment = create_experiment.sync(client=client, body=new)
assert isinstance(experiment, Experiment), experiment
for _ in range(12):
    play(client, experiment.id, rng)
assert isinstance(export_policy.sync(experiment.id, client=client), str)
posterior = get_posterior.sync(experiment.id, client=client)
assert isinstance(posterior, Posterior), posterior
print(posterior.dirichlets[0].mean[0])
