"""Model formulas, such as `U*judge + U*jury` or, for one-letter names, `UA UB`.

Names are looked up and never evaluated. A name with spaces or signs goes in backticks.
"""

import re
from collections.abc import Mapping

from simjury.core.errors import InputError, suggest
from simjury.core.tables import TRUTH, Layout
from simjury.latent.model import Margin

_TOKEN = re.compile(r"`[^`]+`|[*:]|[^\s+,*:`]+")
MAX_MARGIN = 9


def paper_letters(layout: Layout) -> dict[str, int]:
    """A and B for the first two raters, C and D for their evidence ratings."""
    return dict(zip("AB", layout.raters, strict=False)) | dict(
        zip("CD", layout.evidence, strict=False)
    )


def parse(formula: str, layout: Layout, latent: Mapping[str, int] = {}) -> tuple[Margin, ...]:
    """The formula's margins as axes. Latent variables other than U follow the layout's axes."""
    observed = {name: axis for axis, name in enumerate(layout.names, 1)}
    hidden = {"U": TRUTH} | {name: axis for axis, name in enumerate(latent, len(layout.shape))}
    known = paper_letters(layout) | dict.fromkeys(
        ["group"][: len(layout.groups)], sum(layout.groups)
    )
    known |= observed | hidden

    def axes_of(token: str) -> list[int]:
        if token.startswith("`"):
            return [layout.axis(token.strip("`"))]
        if token in known or set(token) <= set(known):
            return [known[name] for name in ([token] if token in known else token)]
        raise InputError(
            f"the formula names {token!r}, which is not a variable; "
            f"{suggest(token, [*hidden, *observed])} (declare a latent one with the option "
            "`latent`)"
        )

    margins: list[set[int]] = []
    joining = False
    for token in _TOKEN.findall(formula):
        if token in "*:":
            if joining or not margins:
                raise InputError(f"the formula {formula!r} has a {token!r} with no name before it")
        elif joining:
            margins[-1].update(axes_of(token))
        else:
            margins.append(set(axes_of(token)))
        joining = token in "*:"
    if joining or not any(TRUTH in margin and len(margin) > 1 for margin in margins):
        raise InputError(f"the formula {formula!r} must be complete, and link U to some variable")
    if max(map(len, margins)) > MAX_MARGIN:
        raise InputError(f"a term of a formula can join at most {MAX_MARGIN} variables")
    return tuple(tuple(sorted(margin)) for margin in margins)
