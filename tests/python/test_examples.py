"""The examples, and the README's and the guide's code as it is printed."""

import os
import re
import subprocess
import sys
import sysconfig
import time

import pytest
from conftest import ROOT

import medusa


def example(name, *arguments, folder=None):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder)


def means(printed):
    """From a printed posterior."""
    rows = (line.split() for line in printed[printed.index("dirichlet") :].splitlines()[1:])
    return {(name, component): float(mean) for name, component, _, mean, *_ in rows}


def test_the_controller_carries_on_through_an_outage_and_loses_no_step(server, tmp_path):
    controller = example("controller.py", server.url, folder=tmp_path)
    first = controller.stdout.readline()
    server.kill()
    time.sleep(1)
    server.start()
    printed = first + controller.communicate(timeout=300)[0]
    episodes = [(int(reward), int(late)) for reward, late in re.findall(r"reward (\S+), (\d+) steps off", printed)]
    assert controller.returncode == 0 and sum(late for _, late in episodes[1:]) >= 5
    summary = medusa.Experiment.open(server.url).summary()
    assert (summary.steps, summary.total_reward) == (500, sum(reward for reward, _ in episodes))


def test_frozen_lake_is_learned():
    printed = example("frozen_lake.py").communicate(timeout=600)[0]
    learned = means(printed)
    assert all(abs(learned["ice", way] - 1 / 3) < 0.15 for way in ["ahead", "left", "right"])
    assert learned["ice", "back"] < 0.1 and abs(learned["sensor", "correct"] - 0.7) < 0.15
    # Random moves reach the goal in 1.4% of episodes.
    assert int(re.search(r"goal in (\d+)", printed)[1]) >= 10


def test_the_grid_is_learned():
    learned = means(example("grid.py").communicate(timeout=600)[0])
    assert list(learned.values()) == pytest.approx([0.75, 0.2, 0.05, 0.9, 0.1], abs=0.07)


def follow(page, folder, url=""):
    """Runs a page's Python in one session, with its commands between. The test has done the installing and serving."""
    script = ["import subprocess"]
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if language == "python":
            script.append(code.replace("http://127.0.0.1:8080", url))
        elif not re.search("pip install|medusa serve|cargo|API=", code):
            script.append(f"subprocess.run({code!r}, shell=True, check=True)")
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    command = [sys.executable, "-u", "-c", "\n".join(script)]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=600)


def test_the_guide_leads_to_a_better_policy(server, tmp_path):
    printed = follow("docs/guide.md", tmp_path, server.url)
    rough, learned, believed = map(float, re.findall(r"return (-?[\d.]+)", printed))
    assert printed.startswith("grasp deliver") and rough < 0 < learned and learned > rough + 10 and believed > 0
    assert "steps stored 3050" in printed


def test_the_readme_learns_how_well_the_robot_hears(tmp_path):
    assert means(follow("README.md", tmp_path))["hearing", "correct"] == pytest.approx(0.85, abs=0.05)


def test_the_reference_runs_as_printed(tmp_path):
    assert "Evaluation(mean=" in follow("docs/python.md", tmp_path)
