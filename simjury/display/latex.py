"""Tables as LaTeX that pdflatex sets with no package but `booktabs`, wherever its fonts allow."""

import re
import unicodedata
from collections.abc import Sequence

from pylatexenc.latexencode import unicode_to_latex

_COMMANDS = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as options of the line break before it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    # pylatexenc's commands for these do not compile.
    "ŉ": "'n",
    "ΐ": r"\ensuremath{\acute{\ddot{\iota}}}",
    "\N{NON-BREAKING HYPHEN}": "-",
}
# Where pylatexenc's commands need no package. Many of its others do.
_CONVERTED = re.compile(
    "[\u00a1-\u017f"  # European letters and signs
    "ΆΈ-ΊΌΎ-ΡΣ-ώϑϕϖϱϵ"  # Greek
    "\u2010-\u2015‖‘’‚“”„†‡•…‰′″‹›ʼ"  # dashes and other punctuation
    "⁰ⁱ⁴-₎€℃℉ℓ№™←-↙⇐-⇔"
    "∂∆∈∉∑−∓∗√∞∧∨∩∪∼≈≠≡≤≥≪≫⊂⊃⋅]"
)
# These are missing from LaTeX's default font encoding, but T1 is always loaded.
_IN_T1_ONLY = "«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲų"
# For Latin letters beyond pylatexenc's, as in Romanian and pinyin.
_ACCENTS = {
    "\N{COMBINING ACUTE ACCENT}": r"\'",
    "\N{COMBINING CARON}": r"\v",
    "\N{COMBINING COMMA BELOW}": r"\textcommabelow",
    "\N{COMBINING DIAERESIS}": r"\"",
    "\N{COMBINING DOT ABOVE}": r"\.",
    "\N{COMBINING DOT BELOW}": r"\d",
    "\N{COMBINING GRAVE ACCENT}": r"\`",
    "\N{COMBINING MACRON}": r"\=",
    "\N{COMBINING TILDE}": r"\~",
}
_NEEDS_A_FONT = r"""% pdflatex's standard fonts lack these characters: {characters}
% Compile with xelatex or lualatex, and name a font that has them in the preamble:
%   \usepackage{{fontspec}} \setmainfont{{NAME OF THE FONT}}
% Right-to-left scripts also need babel or polyglossia.
% The next line makes a missing character an error, where TeX would leave it out.
\begingroup\tracinglostchars=3
{table}\endgroup
"""


def _command(character: str) -> str:
    """What sets this character, or the character itself if it needs a font of its own."""
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character in _IN_T1_ONLY:
        return rf"{{\fontencoding{{T1}}\selectfont{unicode_to_latex(character)}}}"
    if _CONVERTED.fullmatch(character):
        return unicode_to_latex(character, replacement_latex_protection="braces-all")
    decomposed = unicodedata.normalize("NFD", character)
    letter, marks = decomposed[0], decomposed[1:]
    if letter.isascii() and marks in _ACCENTS:
        return f"{_ACCENTS[marks]}{{{letter}}}"
    return character


def _escaped(text: str) -> str:
    one_line = " ".join(unicodedata.normalize("NFC", text).split())
    # TeX would join two hyphens into a dash.
    pieces = re.split("(?<=-)(?=-)", one_line)
    return "{}".join("".join(map(_command, piece)) for piece in pieces)


def tabular(columns: Sequence[str], rows: Sequence[Sequence[str]], alignment: str) -> str:
    """A `tabular` with `booktabs` rules, under a comment if it needs more than pdflatex has."""
    heading, *body = (" & ".join(map(_escaped, cells)) + r" \\" for cells in [columns, *rows])
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        heading,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    table = "\n".join(lines) + "\n"
    if table.isascii():
        return table
    lacking = sorted({character for character in table if not character.isascii()})
    return _NEEDS_A_FONT.format(characters=" ".join(lacking), table=table)
