"""Searches one model's parameters on one benchmark set. With no --config, this is the paper's ORL sweep.

rbsmf sweep --workdir=runs/orl
rbsmf sweep --config.data=ecoli --config.model=gnmf --config.grid.alpha=1,10 --config.params.max_steps=50
"""

from collections.abc import Sequence

from rbsmf_jax.study import entry, search


def main(arguments: Sequence[str]) -> None:
    """Runs the command."""
    entry.tune_compiler()
    entry.start(arguments, search.run, search.preset(), usage=__doc__)
