"""JAFFE faces at 16×16, from your own copy (see docs/data.md).

python -m experiments.sweep --config=configs/jaffe.py --workdir=runs/jaffe

Not measured here; the paper has 0.9577.
"""

from ml_collections import ConfigDict

from rbsmf_jax.study import search


def get_config() -> ConfigDict:
    return search.preset("jaffe")
