"""`rbsmf sweep`, from a checkout: python -m experiments.sweep --config=configs/orl.py --workdir=runs/orl"""

import sys

from rbsmf_jax.cli import sweep
from rbsmf_jax.support.errors import guarded

if __name__ == "__main__":
    sys.exit(guarded(sweep.main, sys.argv[1:]))
