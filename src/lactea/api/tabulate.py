"""`lactea.tabulate`: a model's gravity as a fast, checked table."""

from lactea.api.models import ModelSource, load_model
from lactea.galaxy import tabulated
from lactea.galaxy.tabulated import TOLERANCE, Tabulated


def tabulate(model: ModelSource, *, tolerance: float = TOLERANCE) -> Tabulated:
    """A model's potential as a table that works inside `jax.jit`, `jax.vmap` and `jax.grad`.

    Its `potential(R, z)`, `force(R, z)`, `acceleration(xyz)` and `circular_speed(R)` take and give plain
    arrays in kpc and km/s, for 0.002 < r < 2000 kpc. A bar or arms are averaged over azimuth.

    Args:
        model: Anything that `lactea.load_model` opens, such as one of a model's `draws`.
        tolerance: The largest relative error allowed in the force. The measured one is the table's `error`.
    """
    return tabulated.tabulate(load_model(model, draws=0).galaxy, tolerance)
