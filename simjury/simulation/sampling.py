"""Small simulations held in memory, for `validate` and `plan`."""

from collections.abc import Iterator

from simjury.core.tables import Counts
from simjury.core.world import World
from simjury.plugins.fingerprint import digest
from simjury.simulation.draws import draw


def samples(
    world: World, replications: int, seed: int, name: object, first: int = 0
) -> Iterator[Counts]:
    """Batches of a world's tables. `name` sets them apart from other draws with this seed.

    Replications before the `first` are left out.
    """
    size = world.batch_size
    for start in range(first, replications, size):
        yield draw(world, seed, digest(name), start, min(start + size, replications))
