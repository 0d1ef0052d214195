"""Long calls let other threads run, show progress, and stop on Ctrl-C."""

import signal
import subprocess
import sys

import pytest
from conftest import COMMAND

# The interrupt comes from another thread, which can run only if the call has released the GIL.
SCRIPT = """
import os, random, signal, sys, threading, time
import medusa

model = medusa.Model.world("hallway")
policy = medusa.solve(model, method="qmdp")
log = {{"action": random.choices(range(5), k=200_000), "observation": random.choices(range(20), k=200_000)}}
threading.Timer(2.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    {call}
except KeyboardInterrupt:
    # Once the work has stopped, the process uses next to no processor time.
    while True:
        before = time.process_time()
        time.sleep(0.5)
        if time.process_time() - before < 0.01:
            print("stopped")
            break
"""


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("medusa.solve(model, time_limit=1e6, progress=True)", "solving"),
        ("medusa.solve(model, method='exact', progress=True)", "solving"),
        ("medusa.evaluate(model, policy, runs=10**7, progress=True)", "evaluating"),
        ("[medusa.learn(model, log, progress=True) for _ in range(999)]", "learning"),
    ],
)
def test_ctrl_c_stops_the_work(call, status):
    ran = subprocess.run([sys.executable, "-c", SCRIPT.format(call=call)], capture_output=True, timeout=120, check=True)
    assert ran.stdout == b"stopped\n" and status.encode() in ran.stderr and b"panic" not in ran.stderr


def test_ctrl_c_stops_a_wait_for_the_network(network):
    network.state = "silent"
    script = SCRIPT.format(call=f"medusa.Experiment(model, url={network.url!r})")
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120) == b"stopped\n"


def test_the_command_has_exit_codes_and_stops_on_ctrl_c(server):
    failed = subprocess.run([*COMMAND, "solve", "none.pomdp"], capture_output=True, text=True, check=False)
    assert failed.returncode == 1 and failed.stderr.startswith("error: none.pomdp")
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(120) == 0
