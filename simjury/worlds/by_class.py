"""Options for dependence, which may differ between the truly negative and the truly positive."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from simjury.core.errors import InputError
from simjury.core.options import OddsRatio, Options
from simjury.core.tables import Layout

Loading = Annotated[float, Field(ge=0, le=5)]


class OddsRatios(Options):
    negative: OddsRatio = 1.0
    positive: OddsRatio = 1.0


class Loadings(Options):
    negative: Loading = 0.0
    positive: Loading = 0.0


def check_classes(options: Iterable[float | OddsRatios | Loadings], layout: Layout) -> None:
    if len(layout.classes) > 2 and any(isinstance(option, Options) for option in options):
        raise InputError("with more than two classes, dependence is one number for all of them")


def in_class(option: float | OddsRatios | Loadings, truth: int) -> float:
    if isinstance(option, float | int):
        return option
    return option.positive if truth else option.negative
