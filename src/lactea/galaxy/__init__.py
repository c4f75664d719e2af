"""Densities, their gravity, and the Sun's place among them."""

import jax

from lactea.errors import InputError

# Every JAX path in lactea passes through this package, and none of them is accurate in float32.
jax.config.update("jax_enable_x64", True)


def require_float64() -> None:
    """A caller may have turned it off again since."""
    if not jax.config.read("jax_enable_x64"):
        raise InputError("lactea is not accurate in float32; call it with JAX's jax_enable_x64 on")
