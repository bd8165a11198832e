import jax
import pytest


@pytest.fixture(autouse=True)
def unoptimised():
    """These matrices are tiny, so compiling is nearly all of a test's time."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
