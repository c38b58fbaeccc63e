"""How an estimate moves with what its estimator assumes."""

from dataclasses import dataclass

from simjury.core.tables import Array


@dataclass(frozen=True)
class Assumption:
    """An option of an estimator, and the values to try for it."""

    option: str
    symbol: str
    values: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """One quantity's estimate under every combination of two assumptions."""

    quantity: str
    rows: Assumption
    columns: Assumption
    estimates: Array
    """(rows, columns)"""
    caption: str
