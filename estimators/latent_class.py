"""Plain latent class analysis: raters who are independent given the class."""

from typing import ClassVar

from pydantic import Field

from simjury.api import LatentEstimator, Layout, Model, Scope, independence, require_raters


class LatentClass(LatentEstimator):
    """Any number of raters, independent given the class.

    With classes c that hold shares π_c of the cases, ratings r have the probability

        P(r) = ∑_c π_c ∏_j P(r_j | c).

    Classes are ordered by how often the raters say positive, and the top ones count as positive.
    With more than two labels, each class takes the one that makes the raters most often right.

    Sources: Lazarsfeld and Henry (1968); Goodman (1974).
    """

    classes: int | None = Field(
        None, ge=2, le=6, description="Latent classes; by default one for each label, or 2."
    )
    positive_classes: int = Field(1, ge=1, description="How many top classes count as positive.")

    scope: ClassVar[Scope] = Scope.CLASSES

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "a latent class model")
        return layout.select(layout.raters)

    def specify(self, layout: Layout) -> Model:
        classes = self.classes or len(layout.classes)
        return Model(layout, independence(layout), classes, self.positive_classes)

    def assumes(self, layout: Layout) -> str:
        return (
            "Given a case's class, the raters err independently, and on average they are better "
            "than chance. Raters who err together make the accuracies look better than they are."
        )
