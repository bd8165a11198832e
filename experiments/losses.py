"""Fig. 1 of the RBSMF paper: the three losses, and the influence of a residual under each.

python -m experiments.losses
"""

from pathlib import Path

import jax.numpy as jnp
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.losses import L2, L21, Hx
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.typeset import Entry, Table, publish
from rbsmf_jax.support.errors import InputError

PRESET = ConfigDict({"c": 1.0, "residuals": (0.1, 1.0, 5.0)})


def run(config: ConfigDict, workdir: Path | None) -> None:
    if min(config.c, *config.residuals) <= 0:
        raise InputError("config.c and config.residuals must be positive.")
    folder, losses = Folder(workdir, config.to_dict()), {"L2": L2(), "L1": L21(), "Hx": Hx(config.c)}
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    values, influences = figure.subplots(1, 2)
    x = jnp.linspace(-1, 1, 400) * max(config.residuals)
    for name, loss in losses.items():
        values.plot(x, loss.value(abs(x)), label=name)
        influences.plot(x, x * loss.weight(abs(x)))
    values.set(xlabel="residual", ylabel="loss")
    influences.set(xlabel="residual", ylabel="influence: the loss's derivative")
    values.legend()
    folder.write_figure("fig1", figure)
    rows: list[dict[str, str | Entry]] = [{"residual": f"{r:g}"} for r in config.residuals]
    for row, r in zip(rows, jnp.array(config.residuals), strict=True):
        row |= {f"{name} loss": Entry(float(loss.value(r))) for name, loss in losses.items()}
        row |= {f"{name} weight": Entry(float(loss.weight(r))) for name, loss in losses.items()}
    publish(folder, [Table("losses", "Each loss, and the weight that it gives a sample.", rows, ".3g")])


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/losses")
