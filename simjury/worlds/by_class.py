"""Options for dependence, which may differ between the truly negative and the truly positive."""

from typing import Annotated

from pydantic import Field

from simjury.core.options import OddsRatio, Options

Loading = Annotated[float, Field(ge=0, le=5)]


class OddsRatios(Options):
    negative: OddsRatio = 1.0
    positive: OddsRatio = 1.0


class Loadings(Options):
    negative: Loading = 0.0
    positive: Loading = 0.0


def in_class(option: float | OddsRatios | Loadings, truth: int) -> float:
    if isinstance(option, float | int):
        return option
    return option.positive if truth else option.negative
