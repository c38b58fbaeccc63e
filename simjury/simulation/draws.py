"""Replication r of a world is the same table whoever draws it, and whatever else is drawn."""

import numpy as np

from simjury.core.tables import Counts
from simjury.core.world import World


def draw(world: World, seed: int, stream: str, start: int, stop: int) -> Counts:
    """Replications `start` to `stop`. Each run of tables has random numbers of its own."""
    run = 1 << max(15 - world.table_size.bit_length(), 0) if world.is_listed else 1
    words = [int(stream[place : place + 8], 16) for place in (0, 8, 16)]
    parts = []
    for number in range(start // run, -(-stop // run)):
        random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(*words, number)))
        first = number * run
        parts.append(world.draw(random, min(stop - first, run))[max(start - first, 0) :])
    counts = Counts.stacked(parts)
    return counts.keep(counts.values.any(axis=0)) if len(counts.patterns) > 100 else counts
