"""Yale faces at 16×16.

python -m experiments.sweep --config=configs/yale.py --workdir=runs/yale

Takes under 10 s on two cores. Expect ACC 0.51, tuned on labels; the paper has 0.5636.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    return search.preset("yale")
