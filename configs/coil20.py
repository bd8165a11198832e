"""COIL20 objects at 32×32.

python -m experiments.sweep --config=configs/coil20.py --workdir=runs/coil20

Takes TBD on two cores. Expect ACC TBD, tuned on labels.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    return search.preset("coil20")
