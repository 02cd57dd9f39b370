"""The value of a bound, and how the tightest of several is chosen."""

from collections.abc import Callable, Iterable, Mapping

from unimkl.theory.conditions import NotApplicable


class Bound(float):
    """The value of a bound. It is a float that also says where it came from.

    Attributes:
        name: The name of the theorem that gave the value.
        s: The exponent at which that theorem was evaluated, or None if it has none.
        assumes: What it assumes about the kernels' correlation, in words. It is empty if nothing is
            assumed.
        estimated: Whether it rests on estimated spectra, and so is no guarantee.
        skipped: The reason why each theorem that did not apply was left out.
    """

    name: str
    s: float | None
    assumes: str
    estimated: bool
    skipped: tuple[str, ...]
    _rivals: tuple["Bound", ...]

    def __new__(
        cls,
        value: float,
        name: str = "",
        *,
        s: float | None = None,
        assumes: str = "",
        estimated: bool = False,
        skipped: Iterable[str] = (),
        rivals: Iterable["Bound"] = (),
    ) -> "Bound":
        self = super().__new__(cls, value)
        self.name = name
        self.s = s
        self.assumes = assumes
        self.estimated = estimated
        self.skipped = tuple(skipped)
        self._rivals = tuple(rivals)
        return self

    @property
    def candidates(self) -> Mapping[str, "Bound"]:
        """Every theorem that applied, by name."""
        return {bound.name: bound for bound in self._rivals or (self,)}

    def derive(self, value_of: Callable[["Bound"], float]) -> "Bound":
        """Turn this into a bound on another quantity, theorem by theorem.

        Args:
            value_of: A function from the bound of one theorem to the new value.

        Returns:
            The least new value. Each candidate keeps its name, exponent and assumptions.
        """
        derived = [bound._like(value_of(bound)) for bound in self.candidates.values()]
        return choose(derived, skipped=self.skipped)

    def _like(
        self, value: float, skipped: Iterable[str] = (), rivals: Iterable["Bound"] = ()
    ) -> "Bound":
        return Bound(
            value,
            self.name,
            s=self.s,
            assumes=self.assumes,
            estimated=self.estimated,
            skipped=skipped,
            rivals=rivals,
        )

    def __str__(self) -> str:
        return float.__repr__(self)

    def __repr__(self) -> str:
        details = [f"{self:.7g}", self.name]
        if self.s is not None:
            details.append(f"s={self.s:.4g}")
        if self.assumes:
            details.append(f"assumes {self.assumes}")
        if self.estimated:
            details.append("estimate")
        return f"Bound({', '.join(details)})"


def choose(bounds: list[Bound], *, skipped: Iterable[str] = (), lower: bool = False) -> Bound:
    """The tightest bound, carrying the others as its candidates."""
    best = max(bounds) if lower else min(bounds)
    return best._like(best, skipped, bounds)


def tightest(theorems: Iterable[Callable[[], Bound]]) -> Bound:
    """The least value among the theorems that apply."""
    bounds = []
    skipped = []
    for theorem in theorems:
        try:
            bounds.append(theorem())
        except NotApplicable as reason:
            skipped.append(str(reason))
    return choose(bounds, skipped=skipped)
