"""Results as strict JSON."""

import math
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """As strict JSON: Python numbers, with null for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
