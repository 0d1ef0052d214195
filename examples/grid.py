"""A slippery grid with two noisy wall sensors. The functions say which outcomes are learned as one.

python grid.py
"""

import medusa

Cell = tuple[int, int]
MOVES = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}
CELLS = [(x, y) for x in range(4) for y in range(3) if (x, y) != (1, 1)]
PRIZES = {(3, 2): 1.0, (3, 1): -1.0}


def go(cell: Cell, dx: int, dy: int) -> Cell:
    return to if (to := (cell[0] + dx, cell[1] + dy)) in CELLS else cell


def grid(slip: medusa.Dirichlet, sensor: medusa.Dirichlet) -> medusa.Model:
    def transition(cell: Cell, action: str) -> object:
        x, y = MOVES[action]
        return (0, 0) if cell in PRIZES else slip(ahead=go(cell, x, y), left=go(cell, -y, x), right=go(cell, y, -x))

    def observation(action: str, cell: Cell) -> object:
        walls = [go(cell, dx, 0) == cell for dx in (-1, 1)]
        return medusa.joint(*(sensor(right=wall, wrong=not wall) for wall in walls))

    return medusa.Model.from_functions(
        start=(0, 0),
        actions=MOVES,
        transition=transition,
        observation=observation,
        reward=lambda cell, action: PRIZES.get(cell, -0.04),
    )


if __name__ == "__main__":
    guess = grid(medusa.Dirichlet("slip", ahead=3, left=1, right=1), medusa.Dirichlet("sensor", right=3, wrong=1))
    truth = grid(medusa.Dirichlet("slip", ahead=75, left=20, right=5), medusa.Dirichlet("sensor", right=9, wrong=1))
    experiment = medusa.Experiment(guess, budget=20, seed=1)
    medusa.run(medusa.Simulator(truth), experiment, episodes=30, seed=1)
    print(experiment.posterior())
