"""What the browser tests share."""

import subprocess

from conftest import BINARY, ENVIRONMENT

ALWAYS = {"query_rule": "always"}
TIGER = """discount: 0.95
values: reward
states: tiger-left tiger-right
actions: listen open-left open-right
observations: hear-left hear-right
T: * uniform
T: listen identity
O: * uniform
O: listen 0.7 0.3 0.3 0.7
R: * : * : * : * 10
R: listen : * : * : * -1
R: open-left : tiger-left : * : * -100
R: open-right : tiger-right : * : * -100
"""
# A wheelchair asks which place is wanted, and also has a gauge of where its user looks.
DIALOGUE = {
    "discount": 0.95,
    "states": ["desk", "lift"],
    "actions": ["ask", "to-desk", "to-lift"],
    "observations": ["desk", "lift"],
    "transitions": [{"outcomes": {"*": 1}}, {"action": "ask", "outcomes": {"=": 1}}],
    "sensors": [{"outcomes": {"*": 1}}, {"action": "ask", "outcomes": {"=": 0.8, "*": 0.2}}],
    "readings": [{"name": "gaze", "expected": {"desk": 0, "lift": 1}, "noise": 2, "actions": ["ask"]}],
    "rewards": [
        {"reward": -20},
        {"action": "ask", "reward": -1},
        {"action": "to-desk", "state": "desk", "reward": 20},
        {"action": "to-lift", "state": "lift", "reward": 20},
    ],
}


def address(medusa, path):
    return f"{medusa.url}/#{path.removeprefix('/v1')}"


def button(within, name):
    return within.get_by_role("button", name=name)


def tab(page, name):
    page.get_by_label("This experiment").get_by_role("link", name=name).click()


def choose_file(page, label, text):
    page.get_by_label(label, exact=True).set_input_files({"name": "file", "mimeType": "", "buffer": text.encode()})


def answered(medusa, episode):
    """Each standing answer, as its step and its states or its action."""
    steps = medusa("GET", f"{episode}/steps")["items"]
    return sorted((step["step"], *(one["states"] or [one["action"]])) for step in steps for one in step["answers"])


def start_asking(medusa, experiment, **start):
    advice = medusa("POST", f"{experiment}/episodes", id="a/b?c", **start)
    assert "query" in advice
    return f"{experiment}/episodes/a%2Fb%3Fc"


def lose_replies(page, pattern, times):
    """The service gets these calls, and the page gets no reply."""

    def lose(route):
        route.fetch()
        route.abort()

    page.route(pattern, lose, times=times)


def make_key(medusa, role):
    command = [BINARY, "keys", "create", role, "--role", role]
    return subprocess.check_output(command, cwd=medusa.folder, env=ENVIRONMENT, text=True).strip()
