"""What a reader should know about a fit by EM."""

from simjury.core.crowd import Crowd
from simjury.crowds.fit import CrowdFit
from simjury.crowds.intervals import is_identified

_FEW_RATINGS = 30


def crowd_notes(crowd: Crowd, fit: CrowdFit) -> list[str]:
    layout = crowd.layout
    if not is_identified(crowd):
        return [
            "No case has three ratings, and two cannot show who is wrong. Each range holds what "
            "fits if raters err independently. Add a third rating to some cases, or verify some."
        ]

    notes = []
    if lost := [
        repr(label) for label, is_lost in zip(layout.classes, fit.lost, strict=True) if is_lost
    ]:
        notes.append(
            f"Raters hardly ever agree on {', '.join(lost)}, so the data do not show which cases "
            "belong there. If it means no answer, pass it to --abstain or --missing."
        )
    if not fit.has_converged:
        notes.append(f"EM had not settled after {fit.iterations:,} iterations.")
    workloads = crowd.workloads[list(layout.raters)]
    if light := int((workloads < _FEW_RATINGS).sum()):
        who = f"{light:,} of the {len(workloads):,} raters have under {_FEW_RATINGS} ratings."
        drawn = "Their estimates are drawn towards the others'; their intervals are not."
        notes.append(f"{who} {drawn if fit.strength else 'Maximum likelihood flatters them.'}")
    return notes
