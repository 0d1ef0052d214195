"""The examples, and the guide's commands as they are printed."""

import ast
import re
import subprocess
import sys
import time

from conftest import BINARY, ENVIRONMENT, ROOT, free_port


def example(name, medusa):
    command = [sys.executable, ROOT / "examples" / name, medusa.url]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT)


def test_the_controller_acts_safely_through_an_outage_and_loses_no_step(medusa):
    controller = example("controller.py", medusa)
    first = controller.stdout.readline()
    medusa.kill()
    time.sleep(1)
    medusa.start()
    printed = first + controller.communicate(timeout=300)[0]
    episodes = [(int(reward), int(late)) for reward, late in re.findall(r"reward (\S+), (\d+) safe", printed)]
    assert controller.returncode == 0 and sum(late for _, late in episodes[1:]) >= 5
    [experiment] = medusa("GET", "/v1/experiments")["items"]
    assert (experiment["steps"], experiment["total_reward"]) == (500, sum(reward for reward, _ in episodes))


def test_frozen_lake_is_learned(medusa):
    printed = example("frozen_lake.py", medusa).communicate(timeout=600)[0].splitlines()
    ice, sensor = (ast.literal_eval(line.split(" ", 1)[1]) for line in printed[-2:])
    assert all(abs(ice[way] - 1 / 3) < 0.15 for way in ["ahead", "left", "right"]) and ice["back"] < 0.1
    assert abs(sensor["correct"] - 0.7) < 0.15
    # Random moves reach the goal in 1.4% of episodes.
    assert sum(int(line.split()[-1]) for line in printed[:4]) >= 10


def test_the_guide_leads_to_a_better_policy(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guide.md").read_text(), re.DOTALL)
    address = f"127.0.0.1:{free_port()}"
    script = "".join(block for block in blocks if "cargo install" not in block).replace("127.0.0.1:8080", address)
    environment = ENVIRONMENT | {"PATH": f"{BINARY.parent}:{ENVIRONMENT['PATH']}", "MEDUSA_LISTEN": address}
    command = ["bash", "-euo", "pipefail", "-c", f"trap 'jobs -p | xargs -r kill 2>/dev/null || true' EXIT\n{script}"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=600)
    rough, learned = map(float, re.findall(r"^return\s+(-?[\d.]+)", printed, re.MULTILINE))
    assert learned > rough + 10
