"""What a reader should know about a fit by EM."""

from simjury.core.crowd import Crowd
from simjury.core.estimates import Estimates
from simjury.crowds.fit import CrowdFit
from simjury.crowds.intervals import is_identified
from simjury.crowds.mixes import with_mixes

_FEW_RATINGS = 30
_VAGUE = 0.4
"""The width of a share's interval."""


def _are_shares_vague(result: Estimates) -> bool:
    is_a_share = [name.startswith(("prevalence", "class_share")) for name in result.names]
    return bool(((result.upper - result.lower)[0, is_a_share] > _VAGUE).any())


def crowd_notes(crowd: Crowd, result: Estimates) -> list[str]:
    fit: CrowdFit = result.fit[0]
    layout = crowd.layout
    if not is_identified(crowd):
        return [
            "No case has three raters, and two cannot show who is wrong. Each range holds what "
            "fits if raters err independently. Add a third rater to some cases, or verify some."
        ]

    notes = []
    if lost := [
        repr(label) for label, is_lost in zip(layout.classes, fit.lost, strict=True) if is_lost
    ]:
        notes.append(
            f"Raters hardly ever agree on {', '.join(lost)}, so the data do not show which cases "
            "belong there. If it means no answer, pass it to --abstain or --missing."
        )
    elif _are_shares_vague(result):
        notes.append(
            "The ratings say little about the classes' shares, so read the intervals and not the "
            "estimates. More ratings a case, or some verified cases, would help most."
        )
    if fit.strength and with_mixes(crowd) is not crowd:
        notes.append(
            "Raters see different mixes of the classes, which is allowed for. Each one's accuracy "
            "is on its own mix."
        )
    if not fit.has_converged:
        notes.append(f"EM had not settled after {fit.iterations:,} iterations.")
    workloads = crowd.workloads[list(layout.raters)]
    if light := int((workloads < _FEW_RATINGS).sum()):
        who = f"{light:,} of the {len(workloads):,} raters have under {_FEW_RATINGS} ratings."
        drawn = "Their estimates are drawn towards the others'; their intervals are not."
        notes.append(f"{who} {drawn if fit.strength else 'Maximum likelihood flatters them.'}")
    return notes
