"""What a shown diagnosis vouches for, and so what "wrong" means."""

from enum import StrEnum

from evaluator.metrics.summary import Agreement


class Claim(StrEnum):
    """In the order preferred when the labels support several equally."""

    HYPOTHESIS = "hypothesis"
    BOTH = "both"
    CATEGORY = "category"
    REGION = "region"

    @property
    def wrong_means(self) -> str:
        return _WRONG_MEANS[self]

    @property
    def on_category(self) -> bool:
        return self in (Claim.CATEGORY, Claim.BOTH)

    @property
    def on_region(self) -> bool:
        return self in (Claim.REGION, Claim.BOTH)

    def is_made_by(self, agreement: Agreement) -> bool:
        """Whether the answers say anything that could be shown."""
        return all(part is not None for part in self.content(agreement))

    def content(self, agreement: Agreement) -> tuple[str | int | None, ...]:
        """What is claimed: the category, the region, both, or the representative's repeat."""
        return {
            Claim.HYPOTHESIS: (agreement.representative,),
            Claim.BOTH: (agreement.category, agreement.region),
            Claim.CATEGORY: (agreement.category,),
            Claim.REGION: (agreement.region,),
        }[self]

    def is_right(self, agreement: Agreement) -> bool | None:
        """None where the labels do not tell."""
        marks = {
            Claim.HYPOTHESIS: (agreement.verdict_correct,),
            Claim.BOTH: (agreement.category_correct, agreement.region_correct),
            Claim.CATEGORY: (agreement.category_correct,),
            Claim.REGION: (agreement.region_correct,),
        }[self]
        return None if None in marks else all(marks)


_WRONG_MEANS = {
    Claim.HYPOTHESIS: "a person refuted the representative hypothesis",
    Claim.BOTH: "the commonest category or the region with most votes is not the true one",
    Claim.CATEGORY: "the commonest category is not the true one",
    Claim.REGION: "the region with most votes is not a true location",
}
