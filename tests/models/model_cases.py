"""Data and one compiled `solve` that the model tests share."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from rbsmf_jax import Problem, driver, graphs

KEY = jax.random.key(0)
TRUTH = np.repeat(np.arange(3), 30)


def quick(function, **options):
    """`jit` without the optimiser, since these tests compile much and compute little."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0}, **options)


solve = quick(driver.solve, static_argnums=0)


def blobs():
    """90 samples in 3 well-separated groups, with 8 features in (0, 1)."""
    centres = 0.15 + 0.7 * (np.arange(8) % 3 == np.arange(3)[:, None])
    return centres[TRUTH] + np.random.default_rng(0).uniform(-0.1, 0.1, (90, 8))


def problem_of(x, k=3, layout="dense", dtype=jnp.float32, **others):
    x = jnp.asarray(x, dtype)
    return Problem(x, k, graphs.knn(x, layout=layout), **others)


def fields(model):
    return {field.name for field in dataclasses.fields(model.Params)}
