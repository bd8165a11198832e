"""`rbsmf sweep`, from a checkout: python -m experiments.sweep --config=configs/orl.py --workdir=runs/orl"""

import sys

from rbsmf_jax.cli import guarded
from rbsmf_jax.commands import sweep

if __name__ == "__main__":
    sys.exit(guarded(sweep.main, sys.argv[1:]))
