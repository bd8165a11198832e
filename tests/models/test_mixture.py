"""The robust mixture against a plain float64 transcription."""

import jax
import numpy as np
import pytest
from scipy import special, stats
from sklearn.datasets import make_blobs

from rbsmf_jax import Problem, solve
from rbsmf_jax.models import mixture

X, Y = make_blobs(60, 3, centers=3, cluster_std=[1, 2, 4], random_state=0)
START = np.where(np.arange(60) % 4, Y, (Y + 1) % 3).astype(np.int32)


def reference(x, start, params):
    (n, m), posterior, trust = x.shape, np.eye(3)[start], np.ones((len(x), 3))
    for _ in range(params.max_steps):
        pull, sizes = (posterior * trust).T, posterior.sum(axis=0)
        means = [np.average(x, axis=0, weights=w) for w in pull]
        scatters = [(x - mean).T * w @ (x - mean) for mean, w in zip(means, pull, strict=True)]
        borrowed = 1e12 if params.shared else params.shrinkage * (m + 2)
        joint = np.empty((n, 3))
        for c in range(3):
            shape = (scatters[c] + borrowed * sum(scatters) / n) / (
                sizes[c] + borrowed
            ) + params.floor * np.eye(m)
            joint[:, c] = np.log(sizes[c]) + stats.multivariate_t(means[c], shape, params.freedom).logpdf(x)
            squares = np.sum((x - means[c]) @ np.linalg.inv(shape) * (x - means[c]), axis=1)
            trust[:, c] = (params.freedom + m) / (params.freedom + squares)
        posterior = special.softmax(joint, axis=1)
    return posterior


@pytest.mark.parametrize("shared", [False, True])
def test_weighted_and_padded_steps_match_the_rows_written_out(shared):
    params = mixture.Params(tol=0.0, shared=shared, max_steps=4)
    counts = np.append(np.arange(55) % 3 + 1, [0] * 5)
    padded = np.float32(np.column_stack([X, np.full(60, 7.3)]))
    result = solve(
        mixture, jax.random.key(0), Problem(padded, 4, start=START, weights=np.float32(counts)), params
    )
    copies = np.repeat(np.arange(60), counts)
    np.testing.assert_allclose(
        result.state.indicator[copies, :3], reference(X[copies], START[copies], params), atol=1e-3
    )
    assert not result.state.indicator[:, 3].any()
