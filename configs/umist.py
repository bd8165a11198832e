"""UMIST faces at 28×23.

python -m experiments.sweep --config=configs/umist.py --workdir=runs/umist

Takes about 15 s on two cores. Expect ACC 0.66, tuned on labels; the paper has 0.6221.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    return search.preset("umist")
