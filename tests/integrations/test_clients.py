"""Clients generated from the committed spec, and schemathesis on the served one. NODE_TOOLS names a folder in which
package.json is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from conftest import ENVIRONMENT, ROOT

HERE, SPEC = Path(__file__).parent, ROOT / "openapi/medusa.json"
PYTHON_TOOLS = Path(sys.executable).parent


def run(folder, *command):
    environment = ENVIRONMENT | {"PATH": f"{PYTHON_TOOLS}:{ENVIRONMENT['PATH']}"}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_python_client_learns_tiger(medusa, tmp_path):
    run(tmp_path, "openapi-python-client", "generate", "--path", SPEC, "--meta", "none", "--fail-on-warning")
    shutil.copy(HERE / "client_loop.py", tmp_path)
    run(tmp_path, "mypy", "--strict", "--follow-imports", "silent", "client_loop.py")
    assert abs(float(run(tmp_path, sys.executable, "client_loop.py", medusa.url)) - 0.85) < 0.08


def test_a_typescript_client_learns_tiger(medusa, tmp_path):
    (tmp_path / "node_modules").symlink_to(Path(os.environ["NODE_TOOLS"]).resolve() / "node_modules")
    for name in ["package.json", "client_loop.ts"]:
        shutil.copy(HERE / name, tmp_path)
    run(tmp_path, "node_modules/.bin/openapi-typescript", SPEC, "--output", "medusa.ts")
    run(tmp_path, "node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", "client_loop.ts")
    script = f"console.log(await (await import('./client_loop.js')).learn('{medusa.url}'))"
    assert abs(float(run(tmp_path, "node", "--input-type", "module", "--eval", script)) - 0.85) < 0.08


def test_schemathesis_finds_no_fault(medusa, tmp_path):
    experiment = medusa.create(learner={"query_rule": "always"})
    medusa.play_tiger(experiment, episodes=1)
    medusa("POST", f"{experiment}/episodes", id="open")
    config = (HERE / "schemathesis.toml").read_text().replace("EXPERIMENT", experiment.split("/")[-1])
    (tmp_path / "schemathesis.toml").write_text(config)
    shutil.copy(HERE / "schemathesis_hooks.py", tmp_path)
    assert " passed" in run(tmp_path, "schemathesis", "run", f"{medusa.url}/openapi.json")
