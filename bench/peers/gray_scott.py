"""Gray-Scott in numpy, for groups/grids.lua. Prints the median seconds of a step, for a side that it is given.

The arrays have a border that is copied from the far side, so that neighbours are slices. That is faster than np.roll.
"""

import statistics
import sys
import time

import numpy as np


def spread(cells):
    cells[0], cells[-1] = cells[-2], cells[1]
    cells[:, 0], cells[:, -1] = cells[:, -2], cells[:, 1]
    return cells[1:-1, :-2] + cells[1:-1, 2:] + cells[:-2, 1:-1] + cells[2:, 1:-1] - 4 * cells[1:-1, 1:-1]


def step(padded_u, padded_v):
    u, v = padded_u[1:-1, 1:-1], padded_v[1:-1, 1:-1]
    spread_u, spread_v, reaction = spread(padded_u), spread(padded_v), u * v * v
    u += 0.16 * spread_u - reaction + 0.04 * (1 - u)
    v += 0.08 * spread_v + reaction - (0.04 + 0.06) * v


side = int(sys.argv[1])
random = np.random.default_rng(1)
u, v = 0.5 + 0.5 * random.random((side + 2, side + 2)), 0.5 * random.random((side + 2, side + 2))
seconds = []
for _ in range(max(7, 2**23 // side**2)):
    start = time.perf_counter()
    step(u, v)
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds))
