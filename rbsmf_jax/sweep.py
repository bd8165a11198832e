"""Many fits of one problem in one compiled call, on every device."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, PartitionSpec
from jax.typing import ArrayLike

from rbsmf_jax.driver import Model, Result, solve
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import cast


def grid(params: Any, axes: Mapping[str, Sequence[float]], seeds: Sequence[int]) -> tuple[jax.Array, Any]:
    """One key and one `Params` entry per lane, for every combination of `axes`; seeds vary fastest.

    >>> from rbsmf_jax.models import rbsmf
    >>> keys, lanes = grid(rbsmf.Params(), {"alpha": (1.0, 10.0)}, seeds=range(2))
    >>> lanes.alpha.tolist()
    [1.0, 1.0, 10.0, 10.0]
    """
    *columns, lane_seeds = zip(*itertools.product(*axes.values(), seeds), strict=True)
    lanes = jax.tree.map(lambda leaf: jnp.full(len(lane_seeds), leaf, float), params)
    varied = {name: jnp.array(column, float) for name, column in zip(axes, columns, strict=True)}
    return jax.vmap(jax.random.key)(jnp.array(lane_seeds)), dataclasses.replace(lanes, **varied)


def _devices(lanes: int, batch: int) -> list[Any]:
    """A CPU's batches run on one device per process: batched LAPACK calls from several can deadlock."""
    devices = jax.devices()
    if batch > 1 and jax.default_backend() == "cpu":
        devices = list({device.process_index: device for device in devices[::-1]}.values())[::-1]
    return devices if jax.process_count() > 1 else devices[:lanes]


@jax.jit(static_argnums=0, static_argnames=("batch", "keep_states"))
def sweep(
    model: Model,
    keys: jax.Array,
    problem: Problem,
    params: Any,
    *,
    starts: ArrayLike | None = None,
    batch: int = 1,
    keep_states: bool = False,
) -> Result:
    """`solve` for each lane: a key, and that entry of every number in `params` (scalars are shared).

    Lanes are dealt in turn to all devices, of all processes. Each device runs `batch` of them at a time under
    `vmap`, so memory does not grow with their number unless `keep_states` is set. A batch runs until its
    slowest lane stops: 1 is fastest on a CPU, and a GPU wants dozens. Every process gets every result.

    `starts`, lanes × n, gives each lane its own `problem.start`, so lanes of one seed can share one k-means.
    """
    chosen = _devices(len(keys), batch)
    count, devices = len(keys), len(chosen)
    batch = min(batch, -(-count // devices))
    rounds = -(-count // (devices * batch))
    # Each round's deal begins one device further on, or a device would get all the lanes of a slow seed.
    turn, device, place = np.indices((rounds, devices, batch))
    order = (turn * devices + (device + turn) % devices) * batch + place
    dealt, back = np.minimum(order, count - 1), np.argsort(order.ravel())[:count]
    params = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, count), cast(params, problem.x.dtype))
    lanes = jax.tree.map(lambda leaf: leaf[dealt], (keys, params, starts))

    def on_device(problem: Problem, lanes: Any) -> Result:
        def fit(lane: tuple[jax.Array, Any, jax.Array | None]) -> Result:
            key, params, start = lane
            own = problem if start is None else dataclasses.replace(problem, start=start)
            result = solve(model, key, own, params)
            return result if keep_states else dataclasses.replace(result, state=None)

        lanes = jax.tree.map(lambda leaf: leaf.reshape(rounds * batch, *leaf.shape[3:]), lanes)
        results = lax.map(fit, lanes, batch_size=batch if batch > 1 else None)
        results = jax.tree.map(lambda leaf: leaf.reshape(rounds, batch, *leaf.shape[1:]), results)
        return lax.all_gather(results, "lanes", axis=1)

    mesh = jax.make_mesh((devices,), ("lanes",), (AxisType.Auto,), devices=chosen)
    specs = (PartitionSpec(), PartitionSpec(None, "lanes"))
    spread = jax.shard_map(on_device, mesh=mesh, in_specs=specs, out_specs=PartitionSpec(), check_vma=False)
    return jax.tree.map(lambda leaf: leaf.reshape(dealt.size, *leaf.shape[3:])[back], spread(problem, lanes))
