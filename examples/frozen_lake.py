"""Learns Gymnasium's slippery FrozenLake, seen through a sensor that often names the wrong cell.

Medusa is told the map, but neither how the ice slips nor how good the sensor is.

    pip install gymnasium
    python frozen_lake.py [URL]      # with no URL, it runs in this process
"""

import random
import sys

import gymnasium

import medusa

MAP = "SFFFFHFHFFFHHFFG"  # 4 by 4: start, frozen, hole, goal
SENSOR_ERROR = 0.3

ice = medusa.Dirichlet("ice", ahead=1, left=1, back=1, right=1)
sensor = medusa.Dirichlet("sensor", correct=1, left=1, down=1, right=1, up=1)


def moved(cell: int, way: int) -> int:
    """The ways are Gymnasium's: left, down, right and up."""
    down, right = [(0, -1), (1, 0), (0, 1), (-1, 0)][way % 4]
    return 4 * min(max(cell // 4 + down, 0), 3) + min(max(cell % 4 + right, 0), 3)


def transition(cell: int, way: int) -> object:
    ahead, left, back, right = (moved(cell, way + turn) for turn in range(4))
    return ice(ahead=ahead, left=left, back=back, right=right) if MAP[cell] in "SF" else cell


def observation(way: int, cell: int) -> object:
    left, down, right, up = (moved(cell, side) for side in range(4))
    return sensor(correct=cell, left=left, down=down, right=right, up=up) if MAP[cell] in "SF" else cell


def sense(cell: int) -> int:
    mistaken = MAP[cell] in "SF" and random.random() < SENSOR_ERROR
    return moved(cell, random.randrange(4)) if mistaken else cell


model = medusa.Model.from_functions(
    start=0,
    actions=range(4),
    transition=transition,
    observation=observation,
    reward=lambda cell, way, reached: MAP[cell] != "G" and MAP[reached] == "G",
    discount=0.99,
)
experiment = medusa.Experiment(model, name="frozen lake", budget=30, seed=1, url=sys.argv[1] if sys.argv[1:] else None)
random.seed(1)
lake = gymnasium.make("FrozenLake-v1", is_slippery=True)
wins = medusa.run(lake, experiment, episodes=100, observe=sense, oracle=lambda env: env.unwrapped.s, seed=1)
print(f"reached the goal in {sum(wins):.0f} of {len(wins)} episodes")
print(experiment.posterior())
