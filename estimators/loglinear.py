"""Log-linear latent class models: the paper's six, or any hierarchical formula."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from simjury.api import (
    InputError,
    LatentEstimator,
    Layout,
    Model,
    Variable,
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


def _has_paper_shape(layout: Layout) -> bool:
    return len(layout.raters) == len(layout.evidence) == 2


class LogLinear(LatentEstimator):
    """A log-linear latent class model: 3a, 3b, 3c, 3d, 3e, 4 or a formula."""

    model: Annotated[str, BeforeValidator(lambda name: str(name).strip())] | None = Field(
        None,
        description="A preset or formula; by default 3b for the paper's kind of data, "
        "and otherwise independence given the truth.",
    )
    classes: int = Field(2, ge=2, le=6, description="Levels of the latent class U.")
    positive_classes: int = Field(1, ge=1, description="How many top classes count as positive.")
    latent: dict[str, Levels] = Field({}, description="Further latent variables and their levels.")

    def _preset(self, layout: Layout) -> str | None:
        if self.model is None:
            return "3b" if _has_paper_shape(layout) else None
        name = self.model.strip("()").lower()
        if name[:1].isdigit() and len(name) < 3 and name not in PRESETS:
            raise InputError(f"there is no model {self.model!r}; {suggest('', PRESETS)}")
        return name if name in PRESETS else None

    def needs(self, layout: Layout) -> Layout:
        if preset := self._preset(layout):
            if not _has_paper_shape(layout):
                raise InputError(f"model {preset} needs two raters and the evidence rating of each")
            return layout.select(layout.raters + layout.evidence)
        if self.model:
            margins = parse_formula(self.model, layout, self.latent)
            layout = layout.select({a for m in margins for a in m if 0 < a < len(layout.shape)})
        require_raters(layout, 2, "a latent class model")
        return layout

    def specify(self, layout: Layout) -> Model:
        latent = self.latent
        if preset := self._preset(layout):
            latent = {"V": 3} if preset == "4" else {}
            # The presets' letters are roles, whatever the columns happen to be called.
            by_role = [Variable(f"#{k}", v.role, v.levels) for k, v in enumerate(layout.variables)]
            margins = parse_formula(PRESETS[preset], Layout(tuple(by_role)), latent)
        else:
            margins = (
                parse_formula(self.model, layout, latent) if self.model else independence(layout)
            )
        return Model(layout, margins, self.classes, self.positive_classes, tuple(latent.values()))

    def assumes(self, layout: Layout) -> str:
        model, preset = self.specify(layout), self._preset(layout)
        names = ["U", *layout.names, *(self.latent or ["V"])]
        terms = " + ".join("*".join(names[axis] for axis in margin) for margin in model.margins)
        return (
            f"{f'Model {preset}, {terms},' if preset else f'The model {terms}'} assumes that "
            "variables are linked only through these terms, where U is the truth. Raters who err "
            "together in any other way make the accuracies look better than they are."
        )
