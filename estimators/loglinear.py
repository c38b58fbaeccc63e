"""Log-linear latent class models: the paper's six, or any hierarchical formula."""

from dataclasses import replace
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field

from simjury.api import (
    TRUTH,
    InputError,
    LatentEstimator,
    Layout,
    Model,
    Scope,
    has_paper_shape,
    independence,
    parse_formula,
    require_raters,
    suggest,
)

PRESETS = {
    "3a": "UAC UBD CD",
    "3b": "UA UB UC UD AC BD CD",
    "3c": "UA UB AC BD CD",
    "3d": "UA UB UC UD CD",
    "3e": "UC UD AC BD CD",
    "4": "UA UB VC VD AC BD",
}
Levels = Annotated[int, Field(ge=2, le=20)]
_PRESET_LATENT = {"4": {"V": 3}}
"""In model 4 the evidence has a latent strength of its own."""


def _by_role(layout: Layout) -> Layout:
    """Without its names: the presets' letters are roles, whatever the columns are called."""
    variables = enumerate(layout.variables)
    return layout.with_variables(replace(each, name=f"#{place}") for place, each in variables)


class LogLinear(LatentEstimator):
    """A log-linear latent class model: 3a, 3b, 3c, 3d, 3e, 4 or a formula.

    The complete table of the truth U and the observed variables x has

        log P(u, x) = ∑_t λ_t(u, x),

    over the formula's terms t and all their parts, and the data follow P(x) = ∑_u P(u, x). In the
    presets A and B are the two raters, and C and D their ratings of the evidence. The term U*group
    lets prevalence differ by group, while all else given the truth stays the same.

    Source: Spencer (2007), "Estimating the accuracy of jury verdicts", models (3a) to (4).
    """

    model: Annotated[str, BeforeValidator(lambda name: str(name).strip())] | None = Field(
        None,
        description="A preset or formula; by default 3b for the paper's kind of data, "
        "and otherwise independence given the truth.",
    )
    classes: int | None = Field(
        None, ge=2, le=6, description="Levels of U; by default one for each label, or 2."
    )
    positive_classes: int = Field(1, ge=1, description="How many top classes count as positive.")
    latent: dict[str, Levels] = Field({}, description="Further latent variables and their levels.")
    groups: bool = Field(
        False,
        description="Add U*group if there are groups. Real data switch it on for the presets.",
    )

    scope: ClassVar[Scope] = Scope.CLASSES

    def _preset(self, layout: Layout) -> str | None:
        if self.model is None:
            return "3b" if has_paper_shape(layout) else None
        name = self.model.strip("()").lower()
        looks_like_a_preset = name[:1].isdigit() and len(name) < 3
        if looks_like_a_preset and name not in PRESETS:
            raise InputError(f"there is no model {self.model!r}; {suggest('', PRESETS)}")
        return name if name in PRESETS else None

    def with_groups(self, layout: Layout) -> Self:
        """A formula says for itself what it uses; a preset has no way to."""
        seen = layout if self.variables is None else layout.select(map(layout.axis, self.variables))
        if seen.groups and self._preset(seen) and "groups" not in self.model_fields_set:
            return self.but(groups=True)
        return self

    def needs(self, layout: Layout) -> Layout:
        groups = layout.groups if self.groups else ()
        if preset := self._preset(layout):
            if not has_paper_shape(layout):
                raise InputError(f"model {preset} needs two raters and the evidence rating of each")
            return layout.select(layout.raters + layout.evidence + groups)
        if self.model:
            margins = parse_formula(self.model, layout, self.latent)
            named = {axis for margin in margins for axis in margin}
            observed = [axis for axis in range(1, len(layout.shape)) if axis in named]
            layout = layout.select([*observed, *groups])
        require_raters(layout, 2, "a latent class model")
        return layout

    def _latent(self, layout: Layout) -> dict[str, int]:
        preset = self._preset(layout)
        return _PRESET_LATENT.get(preset, {}) if preset else self.latent

    def specify(self, layout: Layout) -> Model:
        preset = self._preset(layout)
        latent = self._latent(layout)
        if preset:
            margins = parse_formula(PRESETS[preset], _by_role(layout), latent)
        elif self.model:
            margins = parse_formula(self.model, layout, latent)
        else:
            margins = independence(layout)
        # A preset that is handed a group has no other use for it.
        if preset or self.groups:
            by_group = [(TRUTH, axis) for axis in layout.groups]
            margins += tuple(margin for margin in by_group if margin not in margins)
        classes = self.classes or len(layout.classes)
        return Model(layout, margins, classes, self.positive_classes, tuple(latent.values()))

    def assumes(self, layout: Layout) -> str:
        margins = self.specify(layout).margins
        preset = self._preset(layout)
        names = ["U", *layout.names, *self._latent(layout)]
        terms = " + ".join("*".join(names[axis] for axis in margin) for margin in margins)
        subject = f"Model {preset}, {terms}," if preset else f"The model {terms}"
        sentences = [
            f"{subject} assumes that variables are linked only through these terms, where U is "
            "the truth."
        ]
        for axis in layout.groups:
            if [margin for margin in margins if axis in margin] == [(TRUTH, axis)]:
                sentences.append(f"Prevalence differs by {names[axis]}, and error rates do not.")
        sentences.append(
            "Raters who err together in any other way make the accuracies look better than they "
            "are."
        )
        return " ".join(sentences)
