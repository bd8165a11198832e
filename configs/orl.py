"""ORL faces at 14×12: the paper's sweep.

python -m experiments.sweep --config=configs/orl.py --workdir=runs/orl

Takes 38 s on two cores. Expect ACC 0.80, tuned on labels, and as much from the spectral start alone.
The paper has 0.7625, and its start gives 0.73 here.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    config = search.preset("orl")
    config.model = "rbsmf"
    config.grid.alpha = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.grid.beta = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
    config.neighbours = (5,)
    config.weighting = "heat"
    config.layout = "dense"
    config.start = "spectral"  # the paper's is "kmeans", with config.params.regroup = False
    config.seeds = 10
    return config
