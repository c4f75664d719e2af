"""Densities, their gravity, and the Sun's place among them."""

import jax

# Every JAX path in lactea passes through this package, and none of them is accurate in float32.
jax.config.update("jax_enable_x64", True)
