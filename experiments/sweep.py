"""`rbsmf sweep`, from a checkout: python -m experiments.sweep --config=configs/orl.py --workdir=runs/orl"""

import sys

from rbsmf_jax import cli

if __name__ == "__main__":
    sys.exit(cli.main(["sweep", *sys.argv[1:]]))
