"""Learns Gymnasium's slippery FrozenLake, seen through a sensor that often names the wrong cell.

Medusa is told the map, but neither how the ice slips nor how good the sensor is.

    pip install gymnasium httpx
    python frozen_lake.py [URL]
"""

import random
import sys
from typing import Any

import gymnasium
import httpx

MAP = "SFFFFHFHFFFHHFFG"  # 4 by 4: start, frozen, hole, goal
CELLS = [f"cell{at}" for at in range(16)]
ACTIONS = ["left", "down", "right", "up"]  # in Gymnasium's order
SENSOR_ERROR = 0.3


def moved(cell: int, way: int) -> str:
    down, right = [(0, -1), (1, 0), (0, 1), (-1, 0)][way % 4]
    return CELLS[4 * min(max(cell // 4 + down, 0), 3) + min(max(cell % 4 + right, 0), 3)]


def experiment() -> dict[str, Any]:
    ice = [at for at, mark in enumerate(MAP) if mark in "SF"]
    model = {
        "discount": 0.99,
        "states": CELLS,
        "actions": ACTIONS,
        "observations": CELLS,
        "start": {"cell0": 1},
        # A hole or the goal is never left. The prior replaces these rows on the ice.
        "transitions": [{"outcomes": {"=": 1}}],
        "sensors": [{"outcomes": {"=": 1}}],
        "rewards": [{"states": [CELLS[at] for at in ice], "next_state": "cell15", "reward": 1}],
    }
    slips = [
        {
            "table": "transitions",
            "action": action,
            "state": CELLS[at],
            "outcomes": [moved(at, way + turn) for turn in range(4)],
        }
        for at in ice
        for way, action in enumerate(ACTIONS)
    ]
    sights = [
        {"table": "observations", "state": CELLS[at], "outcomes": ["=", *(moved(at, way) for way in range(4))]}
        for at in ice
    ]
    dirichlets = [
        {"name": "ice", "components": ["ahead", "left", "back", "right"], "counts": [1] * 4, "rows": slips},
        {"name": "sensor", "components": ["correct", *ACTIONS], "counts": [1] * 5, "rows": sights},
    ]
    return {"name": "frozen lake", "model": model, "prior": {"dirichlets": dirichlets}, "oracle": {"budget": 30}}


def sense(cell: int) -> str:
    mistaken = MAP[cell] in "SF" and random.random() < SENSOR_ERROR
    return moved(cell, random.randrange(4)) if mistaken else CELLS[cell]


def play(api: httpx.Client, path: str, lake: gymnasium.Env[int, int]) -> float:
    cell, _ = lake.reset()
    advice, total = api.post(f"{path}/episodes").raise_for_status().json(), 0.0
    episode = f"{path}/episodes/{advice['episode']}"
    while True:
        if "query" in advice:  # the simulator is the oracle
            advice = (
                api.put(f"{episode}/queries/{advice['step']}", json={"state": CELLS[cell]}).raise_for_status().json()
            )
        if "action" not in advice:
            return total
        cell, reward, ended, cut_short, _ = lake.step(ACTIONS.index(advice["action"]))
        report = {"step": advice["step"], "action": advice["action"], "observation": sense(cell)}
        report |= {"reward": float(reward), "done": ended or cut_short}
        advice = api.post(f"{episode}/observations", json=report).raise_for_status().json()
        total += float(reward)


if __name__ == "__main__":
    api = httpx.Client(base_url=sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8080", timeout=60)
    path = "/v1/experiments/" + api.post("/v1/experiments", json=experiment()).raise_for_status().json()["id"]
    lake = gymnasium.make("FrozenLake-v1", is_slippery=True)
    for first in range(0, 100, 25):
        wins = sum(play(api, path, lake) for _ in range(25))
        print(f"episodes {first + 1} to {first + 25}: reached the goal in {wins:.0f}", flush=True)
    for learned in api.get(f"{path}/posterior").raise_for_status().json()["dirichlets"]:
        print(
            learned["name"], {name: round(p, 2) for name, p in zip(learned["components"], learned["mean"], strict=True)}
        )
