"""Real processes on free loopback ports. MEDUSA names the binary."""

import os
import random
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("MEDUSA", ROOT / "target/debug/medusa")).resolve()
# The caller's own database, tracking server and key must stay out of the tests.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(("DATABASE_URL", "MLFLOW_", "MEDUSA_"))}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=120):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


class Medusa:
    def __init__(self, folder, *flags, **environment):
        self.folder, self.flags, self.environment = folder, flags, ENVIRONMENT | environment
        self.url = f"http://127.0.0.1:{free_port()}"
        self.http = httpx.Client(base_url=self.url, timeout=120)
        self.start()

    def start(self):
        command = [BINARY, "serve", "--listen", self.url.removeprefix("http://"), *self.flags]
        with open(self.folder / "log.txt", "a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
        eventually(lambda: answers(f"{self.url}/readyz"))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __call__(self, method, path, **body):
        reply = self.http.request(method, path, json=body or None)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def create(self, name="tiger", **recipe):
        """The new experiment's path."""
        recipe = recipe if "model" in recipe else {"world": "tiger", **recipe}
        return "/v1/experiments/" + self("POST", "/v1/experiments", name=name, **recipe)["id"]

    def play_tiger(self, experiment, episodes, steps=20):
        rng = random.Random(1)
        for _ in range(episodes):
            tiger, advice = rng.randrange(2), self("POST", f"{experiment}/episodes")
            episode, sides = f"{experiment}/episodes/{advice['episode']}", ["left", "right"]
            for step in range(steps):
                if "query" in advice:
                    advice = self("PUT", f"{episode}/queries/{step}", state=f"tiger-{sides[tiger]}")
                action, heard, reward = advice["action"], tiger ^ (rng.random() < 0.15), -1
                if action != "listen":
                    reward = -100 if action == f"open-{sides[tiger]}" else 10
                    tiger, heard = rng.randrange(2), rng.randrange(2)
                report = {"action": action, "observation": f"hear-{sides[heard]}", "reward": reward}
                advice = self("POST", f"{episode}/observations", step=step, **report, done=step == steps - 1)


@pytest.fixture
def serve(tmp_path):
    started = []

    def start(*flags, **environment):
        started.append(Medusa(tmp_path, *flags, **environment))
        return started[-1]

    yield start
    for medusa in started:
        medusa.kill()


@pytest.fixture
def medusa(serve):
    return serve()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=quiet
        )


@pytest.fixture
def new_page(browser):
    """Opens pages that share no storage. Fails the test if a script throws, or breaks the content security policy."""
    pages, troubles = [], []

    def open_page():
        pages.append(page := browser.new_page())
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not troubles


@pytest.fixture
def page(new_page):
    return new_page()
