"""A controller that keeps its own pace: if advice is late it takes a safe action, and no step is lost.

It plays Tiger against a simulated world, and answers the queries itself.

    pip install httpx
    python controller.py [URL]       # the key, if one is needed, goes in MEDUSA_KEY
"""

import os
import random
import sys
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import httpx

Advice = dict[str, Any]

DEADLINE = 0.05  # seconds that a step may wait for advice
SAFE_ACTION = "listen"


class Link:
    """Makes calls in order on a thread of its own, and repeats each until the service has it."""

    def __init__(self, url: str) -> None:
        key = os.environ.get("MEDUSA_KEY")
        self.http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"} if key else {})
        self.thread = ThreadPoolExecutor(max_workers=1)
        self.closed = False

    def send(self, method: str, path: str, **body: object) -> Future[Advice]:
        return self.thread.submit(self._call, method, path, body)

    def _call(self, method: str, path: str, body: dict[str, object]) -> Advice:
        # A repeated report counts once, and the header makes a repeated creation do so too.
        headers, pause = {"Idempotency-Key": uuid.uuid4().hex}, 0.05
        while not self.closed:
            try:
                reply = self.http.request(method, path, json=body, headers=headers)
                if reply.is_client_error:
                    raise ValueError(reply.text)
                if reply.is_success:
                    return dict(reply.json())
            except httpx.TransportError:
                pass
            time.sleep(pause)
            pause = min(2 * pause, 1)
        raise ConnectionError("the link was closed")

    def flush(self) -> None:
        """Waits until every call so far has been made."""
        self.thread.submit(lambda: None).result()

    def close(self) -> None:
        """Gives up on the calls that are still waiting."""
        self.closed = True
        self.thread.shutdown(cancel_futures=True)


def play(link: Link, experiment: str, steps: int) -> tuple[float, int]:
    """Plays one episode, and returns its reward and the number of times that advice was late."""
    name = uuid.uuid4().hex[:8]  # with an id of its own, an episode can begin while the service is away
    episode, tiger, total, late = f"{experiment}/episodes/{name}", random.choice(["left", "right"]), 0.0, 0
    pending = link.send("POST", f"{experiment}/episodes", id=name)
    for step in range(steps):
        try:
            advice = pending.result(timeout=DEADLINE)
        except TimeoutError:
            advice, late = {"action": SAFE_ACTION}, late + 1
        if "query" in advice:
            link.send("PUT", f"{episode}/queries/{step}", state=f"tiger-{tiger}")
        tiger, heard, reward = world(tiger, advice["action"])
        report = {"step": step, "action": advice["action"], "observation": heard, "reward": reward}
        pending = link.send("POST", f"{episode}/observations", **report, done=step == steps - 1)
        total += reward
    return total, late


def world(tiger: str, action: str) -> tuple[str, str, float]:
    """Stands in for the robot: the tiger's next side, what is heard, and the reward."""
    sides = ["left", "right"]
    if action != "listen":
        return random.choice(sides), f"hear-{random.choice(sides)}", -100 if action == f"open-{tiger}" else 10
    heard = tiger if random.random() < 0.85 else sides[tiger == "left"]
    return tiger, f"hear-{heard}", -1


if __name__ == "__main__":
    link = Link(sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8080")
    try:
        created = link.send("POST", "/v1/experiments", name="tiger", world="tiger", oracle={"budget": 20}).result()
        for number in range(10):
            reward, late = play(link, f"/v1/experiments/{created['id']}", steps=50)
            print(f"episode {number}: reward {reward:.0f}, {late} safe actions", flush=True)
        link.flush()
    finally:
        link.close()
