"""The printed numbers of Spencer (2007) that simjury is known not to reproduce, and why."""

from dataclasses import dataclass

UNEXPLAINED = "Unexplained: this is not one of the known differences from the paper."

_CASES = "Figure 1 uses more cases than Table 3, so only its shape can match."
_BOUNDARY = (
    "Probably the boundary: there the jackknife depends on which maximum each refit reaches, "
    "and on how closely a program approaches it."
)
_ROUNDING = "This is at the edge of rounding, where a slightly different fit tips the digit."
_DF = (
    "simjury counts 35 less the model's rank. The paper's count for 3a, 3b and 3d is 1 or 2 "
    "higher, perhaps from discounting cells fitted as zero. Its AIC and BIC follow from its "
    "count, which is used here to check them."
)
_SINGULAR = (
    "The Gilula-Haberman correction divides by the information, which is singular here, so it "
    "probably depends on which parameters a program drops. It matches for 3c and 3e."
)
_MISPRINT = "A misprint: the paper's own ent and d.f. give this value."
_REWEIGHTED = "The reweighted table's margins match, but its best fit gives other values."

_SAME_VALUE = 0.002
"""How far a value computed on the boundary may move from one processor to another."""


@dataclass(frozen=True)
class _Erratum:
    computed: float
    reason: str


_KNOWN = {
    "Figure 1": {
        "judge convicts on weak evidence": _Erratum(0.2174, _CASES),
        "judge convicts on strong evidence": _Erratum(0.9905, _CASES),
        "jury convicts on weak evidence": _Erratum(0.1786, _CASES),
        "jury convicts on medium evidence": _Erratum(0.6081, _CASES),
        "jury convicts on strong evidence": _Erratum(0.9789, _CASES),
    },
    "Table 4, model 3a": {
        "s.e. of prevalence": _Erratum(0.0446, _BOUNDARY),
        "s.e. of accuracy[jury]": _Erratum(0.0340, _BOUNDARY),
        "s.e. of sensitivity[judge]": _Erratum(0.0180, _BOUNDARY),
        "s.e. of specificity[jury]": _Erratum(0.0746, _BOUNDARY),
        "s.e. of type_i_error[jury]": _Erratum(0.0746, _BOUNDARY),
        "s.e. of error_gap[jury]": _Erratum(0.0807, _BOUNDARY),
        "s.e. of false_discovery_rate[jury]": _Erratum(0.0347, _BOUNDARY),
        "false_omission_rate[judge]": _Erratum(0.1350, _ROUNDING),
        "s.e. of false_omission_rate[judge]": _Erratum(0.0711, _BOUNDARY),
        "d.f.": _Erratum(12, _DF),
        "gh_ent": _Erratum(2.5703, _SINGULAR),
    },
    "Table 4, model 3b": {
        "s.e. of sensitivity[judge]": _Erratum(0.0138, _BOUNDARY),
        "s.e. of error_gap[jury]": _Erratum(0.0745, _BOUNDARY),
        "s.e. of false_omission_rate[judge]": _Erratum(0.0534, _BOUNDARY),
        "d.f.": _Erratum(14, _DF),
        "gh_ent": _Erratum(2.5673, _SINGULAR),
    },
    "Table 4, model 3d": {
        "s.e. of accuracy[judge]": _Erratum(0.0355, _BOUNDARY),
        "s.e. of delta": _Erratum(0.0488, _BOUNDARY),
        "s.e. of specificity[judge]": _Erratum(0.0776, _BOUNDARY),
        "false_discovery_rate[judge]": _Erratum(0.1649, _ROUNDING),
        "s.e. of false_omission_rate[jury]": _Erratum(0.0755, _BOUNDARY),
        "d.f.": _Erratum(18, _DF),
        "aic_ent": _Erratum(2.6449, _MISPRINT),
        "gh_ent": _Erratum(2.6466, _SINGULAR),
    },
    "Table 4, model 4": {"gh_ent": _Erratum(2.5867, _SINGULAR)},
    "Addendum": {
        "type_i_error[judge], after weighting": _Erratum(0.3757, _REWEIGHTED),
        "type_ii_error[judge], after weighting": _Erratum(0.0437, _REWEIGHTED),
        "not guilty, after weighting": _Erratum(0.2629, _REWEIGHTED),
    },
}


def explain(part: str, quantity: str, computed: float) -> str:
    """Why a value differs from the printed one. A reason holds for the known value only."""
    known = _KNOWN.get(part, {}).get(quantity)
    if known and abs(computed - known.computed) <= _SAME_VALUE:
        return known.reason
    return UNEXPLAINED
