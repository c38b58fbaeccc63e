"""What a heading suggests that its column holds. Every such rule is on this page."""

import re
from collections.abc import Iterable
from functools import lru_cache

from simjury.reading.cells import heading_key


class Hint:
    """Headings that match a pattern as a whole, once they are split into lower-case words."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)

    def __call__(self, heading: str) -> bool:
        return bool(self._pattern.fullmatch(words_of(heading)))


@lru_cache(maxsize=2**13)
def words_of(heading: str) -> str:
    """`worker id` for `WorkerId` and `_worker.id`; `gold 2` for `gold2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=Id$)|[.:?()/\\]", " ", heading)
    return heading_key(spaced)


_CASE = "item|case|row|subject|patient|trial|task|sample|specimen|record|unit|doc|document|example"
_RATER = "rater|annotator|coder|worker|reader|observer|reviewer|grader|labell?er|assessor"
_JUDGE = "judge(?!ment)"
_JURY = "(?<!in)(?<!per)(?<!non)(jury|juries|juror)"
_STATE = "labels?|class|status|state|value|verdict|answer|diagnosis|disease|outcome|result"
_PLACE_OR_TIME = (
    "cluster|site|cent(re|er)|region|population|pop|herd|study|subset|split|batch|arm|year|week"
    "|wave|(source )?file"
)

of_ids = Hint(
    rf"(.* )?(id|uid|uuid|hash)|(.* )?({_CASE}|index)( no| number| #)?|unnamed 0|column 1"
)
of_certain_ids = Hint(r"(.* )?(id|uid|uuid|hash)")
of_a_row_index = Hint(r"unnamed 0|column 1|index|row( no| number| #)?")
of_one_case = Hint(rf"({_CASE}) ?#? ?\d+")
of_raters = Hint(rf"({_RATER})s?( id| name)?")
of_ratings = Hint(r"rating|label|verdict|value|result|response|answer|choice|judge?ment|decision")
of_counts = Hint(r"counts?|freq|frequency")
of_amounts = Hint(
    r"n|cases|total|wt|.*\b(counts?|freq\w*|weights?|percent\w*|pct|proportion)\b.*|.*%.*"
)
of_sizes = Hint(r"n|cases|total|counts?|freq|frequency")
of_shares = Hint(r".*(%|percent|pct|proportion).*")
of_groups = Hint(r"group")
of_the_judge = Hint(rf"(?!.*{_JURY}).*{_JUDGE}.*")
of_the_jury = Hint(rf"(?!.*{_JUDGE}).*{_JURY}.*")
of_both_sides = Hint(rf"(?=.*{_JUDGE}).*{_JURY}.*")
of_the_truth = Hint(rf"u|(gold ?(standard)?|(ground ?)?truth)( ({_STATE}))?|true ({_STATE})")
"""Beyond doubt. `TrueNat` and `Dr Gold` are only possible truths."""
of_a_possible_truth = Hint(
    r"y|.*\b(true|gold|goldstandard)\b.*|.*truth\b.*|golden( .*)?"
    r"|gt|ref|reference( .*)?|ref (std|standard|test)"
    r"|((human|actual|final|correct|expected|consensus|majority|adjudicated) ?)?"
    r"(labels?|answer|vote|class|diagnosis)?|target|outcome|disease|(disease )?status"
    r"|is correct|agree|agreement|match"
)
"""The truth, or something worked out from the ratings, or a rater: the heading does not say."""
of_a_place_or_time = Hint(rf"({_PLACE_OR_TIME}|group)( id)?")
of_facts_about_cases = Hint(
    rf"sex|gender|(is )?(fe)?male|age|race|{_PLACE_OR_TIME}"
    r"|consent(ed)?|finished|completed?|progress"
)
of_a_possible_fact = Hint(
    r"(is|has|had|was|on|prior|previous|ever) .*|[a-z]{5,}ed|.* flag|smok\w+|treatment|exposure"
    r"|pregnant|diabet\w+|symptom\w*|fever|urban|rural|felony|violent|english|control"
)
"""Likelier a fact about the case than a rater, so that its ratings must show it to be one."""
of_a_total = Hint(r"(.* )?(sub)?totals?|totals? .*|all|sum|overall")
of_a_certain_total = Hint(r"(.* )?(sub)?totals?")


def continues_the_alphabet(heading: str, others: Iterable[str]) -> bool:
    """Among raters a to z, `n` is no count and `u` is not the truth."""
    return len(heading) == 1 and heading.isalpha() and chr(ord(heading) - 1) in set(others)


def series_of(heading: str) -> str | None:
    """What `test_a` shares with `test_b`, and `Q1` with `Q2`; None if it is not numbered so."""
    found = re.fullmatch(r"(|.* )(\d+|[a-z])", words_of(re.sub(r"(?<=\D)(?=\d+$)", " ", heading)))
    return found[1] if found else None


def is_in_series(heading: str, others: Iterable[str]) -> bool:
    """Whether it is numbered or lettered along with two of the others."""
    series = series_of(heading)
    return series is not None and sum(series_of(other) == series for other in others) >= 2
