"""ORL faces at 14×12: the paper's sweep.

python -m experiments.sweep --config=configs/orl.py --workdir=runs/orl

Takes under 10 s on two cores. Expect ACC 0.80, tuned on labels; the paper has 0.7625.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    return search.preset("orl")
