"""Find installed fonts for the characters that a figure's own font lacks."""

import contextlib
import warnings
from dataclasses import dataclass
from functools import cache

from matplotlib import font_manager, rcParams
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

_REGULAR_WEIGHT = 400
_MOST_CHARACTERS_LISTED = 20


class MissingFontWarning(UserWarning):
    """Some characters in a figure are drawn as boxes."""


@dataclass(frozen=True)
class _Fallback:
    families: tuple[str, ...]
    lacking: frozenset[str]
    """The characters that no installed font has."""


def _drawn_by(path: str, characters: frozenset[str]) -> frozenset[str]:
    font = font_manager.get_font(path)
    return frozenset(each for each in characters if font.get_char_index(ord(each)))


def _plainness(font: FontEntry) -> tuple[bool, int, bool, str]:
    """Sorts upright, regular, sans-serif fonts first, to match the rest of a figure."""
    distance_from_regular = abs(int(font.weight) - _REGULAR_WEIGHT)
    return font.style != "normal", distance_from_regular, "Sans" not in font.name, font.name


@cache
def _installed_fonts() -> list[FontEntry]:
    """Asked of the system, since matplotlib's saved list misses fonts installed after it."""
    fonts = []
    for path in sorted(font_manager.findSystemFonts()):
        # matplotlib cannot use damaged fonts, or those made of bitmaps.
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            fonts.append(font_manager.ttfFontProperty(FT2Font(path)))
    # A "last resort" font claims every character, and draws each as a box.
    real = [font for font in fonts if "lastresort" not in font.name.lower().replace(" ", "")]
    return sorted(real, key=_plainness)


@cache
def _fallback_for(characters: frozenset[str]) -> _Fallback:
    """Few fonts, so that a label's letters match: each is the one that has most of what is left."""
    drawn = {font: _drawn_by(font.fname, characters) for font in _installed_fonts()}
    families = []
    lacking = characters
    while gains := {font: len(own & lacking) for font, own in drawn.items() if own & lacking}:
        best = max(gains, key=gains.__getitem__)
        font_manager.fontManager.addfont(best.fname)
        families.append(best.name)
        lacking -= drawn[best]
    return _Fallback(tuple(families), lacking)


def _texts(figure: Figure) -> list[Text]:
    for axis in figure.findobj(Axis):
        axis.get_ticklabels()  # fills in the labels, which are otherwise blank until drawn
    return figure.findobj(Text)


def _warn_of(lacking: frozenset[str]) -> None:
    shown = " ".join(sorted(lacking)[:_MOST_CHARACTERS_LISTED])
    if len(lacking) > _MOST_CHARACTERS_LISTED:
        shown += " …"
    warnings.warn(
        f"no installed font has {shown}, so figures show boxes in their place. Install one that "
        "does, such as Noto Sans for that script (on Debian or Ubuntu, fonts-noto-cjk or "
        "fonts-noto-core). Then draw them again with `simjury report FOLDER`, or in a new Python "
        "session.",
        MissingFontWarning,
        stacklevel=4,  # the caller of the function that drew the figure
    )


def supply_fonts(figure: Figure) -> None:
    """Give the figure's text the fonts that it needs, and warn of characters that none has."""
    texts = _texts(figure)
    lacking = frozenset(each for text in texts for each in text.get_text() if each.isprintable())
    own_families = rcParams["font.family"]
    for family in own_families:
        lacking -= _drawn_by(font_manager.findfont(FontProperties(family=[family])), lacking)
    if not lacking:
        return
    fallback = _fallback_for(lacking)
    for text in texts:
        text.set_fontfamily([*own_families, *fallback.families])
    if fallback.lacking:
        _warn_of(fallback.lacking)
