"""Small simulations held in memory, for `validate` and `plan`."""

from collections.abc import Iterator, Sequence

from simjury.core.errors import InputError
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts
from simjury.core.world import World
from simjury.plugins.estimator import NEGATIVE_SE, REVERSED_INTERVAL, Estimator
from simjury.plugins.fingerprint import digest
from simjury.simulation.draws import draw
from simjury.simulation.guard import estimate_safely


def samples(world: World, replications: int, seed: int, name: object) -> Iterator[Counts]:
    """Batches of a world's tables. `name` sets them apart from other draws with this seed."""
    size = min(max(2**20 // world.table_size, 1), 500)
    for start in range(0, replications, size):
        yield draw(world, seed, digest(name), start, min(start + size, replications))


def simulate(
    estimator: Estimator,
    world: World,
    names: Sequence[str],
    replications: int,
    seed: int,
    name: object,
) -> Array:
    """(fields, replications, estimands); all NaN for a replication that failed."""
    batches = samples(world, replications, seed, name)
    result = Estimates.joined([estimate_safely(estimator, counts, names) for counts in batches])
    if len(result.failures) == replications:
        # Other failures may pass with more cases, or another design. These are faults in the code.
        for reason in NEGATIVE_SE, REVERSED_INTERVAL:
            if reason in result.failures.values():
                raise InputError(f"the estimator failed on every simulated sample: it {reason}")
    return result.on(names)
