"""Scores on the host, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from rbsmf_jax.study.scores import score_partitions


@pytest.mark.parametrize(("classes", "clusters"), [(20_000, 7), (3, 50)])
def test_any_number_of_classes_beside_any_number_of_clusters(classes, clusters):
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=30_000)
    partitions = 3 * ((truth + rng.integers(2, size=(2, len(truth)))) % clusters) - 1
    partitions[1] = rng.integers(clusters, size=len(truth))
    found = score_partitions(truth.astype(str), partitions)
    for index, labels in enumerate(partitions):
        shares = contingency_matrix(truth, labels) / len(truth)
        nmi = normalized_mutual_info_score(truth, labels, average_method="geometric")
        assert found["acc"][index] == pytest.approx(shares[linear_sum_assignment(-shares)].sum(), abs=2e-6)
        assert found["purity"][index] == pytest.approx(shares.max(axis=0).sum(), abs=2e-6)
        assert found["nmi"][index] == pytest.approx(nmi, abs=1e-4)
