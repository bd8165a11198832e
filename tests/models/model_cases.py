"""Data and one compiled `solve` that the model tests share with the contract's checks."""

import dataclasses

import jax

from rbsmf_jax.study.contract import SEED, TRUTH, blobs, noise, problem_of, quick, solve

__all__ = ["KEY", "TRUTH", "blobs", "fields", "noise", "problem_of", "quick", "solve"]

KEY = jax.random.key(SEED)


def fields(model):
    return {field.name for field in dataclasses.fields(model.Params)}
