"""`python -m rbsmf_jax.cli` is the `rbsmf` command."""

import sys

from rbsmf_jax.cli import main

if __name__ == "__main__":
    sys.exit(main())
