"""Copying experiments to MLflow, against a real MLflow tracking server."""

import json
import os
import signal
import subprocess
import sys

import httpx
import pytest
from conftest import ENVIRONMENT, answers, eventually, free_port


class Mlflow:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=f"{self.url}/api/2.0/mlflow", timeout=60)

    def start(self):
        command = [sys.executable, "-m", "mlflow", "server", "--port", str(self.port), "--workers", "1"]
        quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        command += ["--backend-store-uri", "sqlite:///mlflow.db"]
        self.process = subprocess.Popen(command, cwd=self.folder, env=ENVIRONMENT | quiet, start_new_session=True)
        eventually(lambda: answers(f"{self.url}/health"), seconds=300)

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def runs(self, name="medusa"):
        found = self.http.get("experiments/get-by-name", params={"experiment_name": name})
        if found.status_code == 404:
            return []
        search = {"experiment_ids": [found.json()["experiment"]["experiment_id"]]}
        runs = self.http.post("runs/search", json=search).raise_for_status().json().get("runs", [])
        pairs = ["tags", "params", "metrics"]
        return [
            run["info"] | {kind: {p["key"]: p["value"] for p in run["data"].get(kind, [])} for kind in pairs}
            for run in runs
        ]

    def curve(self, run, key):
        points = self.http.get(
            "metrics/get-history", params={"run_id": run["run_id"], "metric_key": key, "max_results": 25_000}
        )
        return sorted((int(point["step"]), point["value"]) for point in points.raise_for_status().json()["metrics"])

    def caught_up(self, medusa, experiment, name="medusa"):
        """The experiment's one run, once it has everything."""
        position = str(medusa("GET", f"{experiment}/metrics")["items"][-1]["position"])

        def run():
            runs = [run for run in self.runs(name) if experiment.endswith(run["tags"]["medusa.experiment"])]
            return len(runs) == 1 and runs[0]["tags"].get("medusa.position") == position and runs[0]

        return eventually(run)


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    server = Mlflow(tmp_path_factory.mktemp("mlflow"))
    yield server
    server.signal(signal.SIGKILL)
    server.process.wait()


def test_runs_follow_their_experiments_through_outages_and_restarts(serve, mlflow):
    medusa = serve(MLFLOW_TRACKING_URI=mlflow.url.replace("//", "//user:hunter2@"))
    experiment = medusa.create(name="it's <b>", oracle={"budget": 5})
    medusa.play_tiger(experiment, episodes=15, steps=25)
    eventually(lambda: "mirror is behind" in (medusa.folder / "log.txt").read_text())
    mlflow.start()
    medusa.kill()
    medusa.start()
    run = mlflow.caught_up(medusa, experiment)
    assert (run["run_name"], run["status"]) == ("it's <b>", "RUNNING")
    assert (run["params"]["oracle.budget"], run["params"]["learner.method"]) == ("5", "smoothed")
    assert len(mlflow.curve(run, "total_reward")) > 250, "with the other curves, more than one batch holds"

    # Steps go on while MLflow hangs.
    mlflow.signal(signal.SIGSTOP)
    medusa("PATCH", experiment, name="renamed", oracle={"budget": 9})
    medusa.play_tiger(experiment, episodes=5, steps=25)
    medusa.kill()
    mlflow.signal(signal.SIGCONT)
    medusa.start()
    run, totals = mlflow.caught_up(medusa, experiment), medusa("GET", experiment)
    assert (500, totals["total_reward"]) in mlflow.curve(run, "total_reward")
    returns = mlflow.curve(run, "episode_return")
    assert len(returns) == len(dict(returns)) == 20 and sum(dict(returns).values()) == totals["total_reward"]
    assert json.loads(run["tags"]["medusa.settings"])["oracle.budget"] == "9"
    eventually(lambda: mlflow.runs()[0]["run_name"] == "renamed")

    medusa("DELETE", experiment)
    eventually(lambda: mlflow.runs()[0]["status"] == "FINISHED")
    assert "hunter2" not in (medusa.folder / "log.txt").read_text()

    # Two replicas leave one run.
    replicas = [serve(MLFLOW_TRACKING_URI=mlflow.url, MLFLOW_EXPERIMENT_NAME="lab & co") for _ in range(2)]
    experiment = replicas[0].create()
    for replica in replicas:
        replica.play_tiger(experiment, episodes=1)
    assert mlflow.curve(mlflow.caught_up(replicas[1], experiment, "lab & co"), "queries")[-1][0] == 40

    # The runs go on in a new MLflow experiment once theirs is deleted.
    run = mlflow.caught_up(replicas[1], experiment, "lab & co")
    replicas[0].kill()
    mlflow.http.post("experiments/delete", json={"experiment_id": run["experiment_id"]}).raise_for_status()
    replicas[1].play_tiger(experiment, episodes=1)
    assert mlflow.curve(mlflow.caught_up(replicas[1], experiment, "lab & co-2"), "queries")[-1][0] == 60

    chosen = mlflow.http.post("experiments/create", json={"name": "by id"}).json()["experiment_id"]
    replicas[1].kill()
    by_id = serve(MLFLOW_TRACKING_URI=mlflow.url, MLFLOW_EXPERIMENT_ID=chosen)
    mlflow.caught_up(by_id, experiment, "by id")
