"""Fig. 4 of the RBSMF paper: the objectives of NMF, L21-NMF and Hx-NMF on ORL with 8×8 blocks of noise.

python -m experiments.convergence
"""

import dataclasses
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from rbsmf_jax import Problem, solve_scan
from rbsmf_jax.cli.experiment import script
from rbsmf_jax.models import nmf
from rbsmf_jax.study.data import Data
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.methods import NMFS
from rbsmf_jax.study.typeset import Entry, Table, publish
from rbsmf_jax.support.errors import InputError

PRESET = ConfigDict({"block": 8, "steps": 500, "seed": 0})


def run(config: ConfigDict, workdir: Path | None) -> None:
    if not 1 <= config.steps <= 1_000_000:
        raise InputError("config.steps must be from 1 to 1,000,000.")
    data = Data("orl", (28, 23), block=config.block).load(config.seed)
    problem = Problem(jax.device_put(data.x), data.k)
    folder, figure = Folder(workdir, config.to_dict()), Figure(figsize=(10, 3), layout="constrained")
    histories: dict[str, np.ndarray] = {}
    rows: list[dict[str, str | Entry]] = []
    for plot, (name, method) in zip(figure.subplots(1, len(NMFS)), NMFS.items(), strict=True):
        params = dataclasses.replace(method.params, tol=0.0, max_steps=config.steps)
        history = histories[name] = np.asarray(
            solve_scan(nmf, jax.random.key(config.seed), problem, params)[1]
        )
        plot.plot(np.arange(1, len(history)), history[1:])
        plot.set(title=name, xlabel="step", ylabel="objective")
        values = {
            f"step {step}": Entry(float(history[step])) for step in (0, 1, config.steps // 5, config.steps)
        }
        rows.append({"method": name, **values, "steps that rose": str(np.sum(np.diff(history) > 0))})
    folder.write_figure("fig4", figure)
    steps = range(config.steps + 1)
    folder.write_csv(
        "histories.csv", [{"step": i} | {name: h[i] for name, h in histories.items()} for i in steps]
    )
    publish(folder, [Table("objectives", "The objectives of Fig. 4, in float32.", rows, ".1f")])


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/convergence")
