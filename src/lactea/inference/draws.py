"""What every sampler returns."""

from dataclasses import dataclass

from lactea.result import Floats


@dataclass(frozen=True)
class Draws:
    """Equally weighted posterior draws, and how far to trust them.

    Attributes:
        points: (chain, draw, parameter). Repeats are adjacent, so autocorrelation diagnostics see them.
        ess: The effective sample size of the worst parameter.
        diagnostics: The sampler's own figures, by name.
        failure: Empty if the sampler converged; otherwise what went wrong.
    """

    points: Floats
    ess: float
    ln_evidence: float
    ln_evidence_error: float
    sampler: str
    diagnostics: dict[str, float]
    failure: str = ""

    @property
    def flat(self) -> Floats:
        return self.points.reshape(-1, self.points.shape[-1])
