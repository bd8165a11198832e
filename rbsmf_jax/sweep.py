"""Many fits of one problem in one compiled call, on every device."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jax.typing import ArrayLike

from rbsmf_jax.driver import Model, Result, solve
from rbsmf_jax.numerics import xla
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import cast

Cell = Mapping[str, float]
"""A value for each axis of a grid."""

CPU_BATCH = 2
"""Few, since a lane's arrays should stay in the cache. One at a time, with no `vmap`, is quicker still."""
GPU_BATCH = 36


def combinations(axes: Mapping[str, Sequence[float]]) -> list[Cell]:
    """Every cell of a grid; the last axis varies fastest."""
    return [dict(zip(axes, map(float, values), strict=True)) for values in itertools.product(*axes.values())]


def with_numbers(params: Any, numbers: Mapping[str, Any]) -> Any:
    """`params` with these fields changed. A name that it lacks is a field of its loss, such as Hx's `c`."""
    own = {name: value for name, value in numbers.items() if hasattr(params, name)}
    if of_loss := {name: value for name, value in numbers.items() if name not in own}:
        own["loss"] = dataclasses.replace(own.get("loss", params.loss), **of_loss)
    return dataclasses.replace(params, **own)


def stack(params: Any, lanes: Sequence[tuple[Cell, int]]) -> tuple[jax.Array, Any]:
    """One key and one `Params` entry per lane, from each lane's cell and seed."""
    cells, seeds = zip(*lanes, strict=True)
    each = [with_numbers(params, cell) for cell in cells]
    columns = jax.tree.map(lambda *leaves: np.array(leaves, float), *each)
    return _keys(np.array(seeds)), jax.device_put(columns)


_keys = jax.jit(jax.vmap(jax.random.key))


def grid(params: Any, axes: Mapping[str, Sequence[float]], seeds: Sequence[int]) -> tuple[jax.Array, Any]:
    """`stack` for every cell of `axes` and every seed; seeds vary fastest.

    >>> from rbsmf_jax.models import rbsmf
    >>> keys, lanes = grid(rbsmf.Params(), {"alpha": (1.0, 10.0)}, seeds=range(2))
    >>> lanes.alpha.tolist()
    [1.0, 1.0, 10.0, 10.0]
    """
    return stack(params, list(itertools.product(combinations(axes), seeds)))


def _spread(count: int, batch: int | None) -> tuple[Mesh, int]:
    """The devices for this many lanes, and how many each runs at a time."""
    devices = jax.devices() if jax.process_count() > 1 else jax.devices()[:count]
    usual = CPU_BATCH if jax.default_backend() == "cpu" else GPU_BATCH
    mesh = jax.make_mesh((len(devices),), ("lanes",), (AxisType.Auto,), devices=devices)
    return mesh, min(batch or usual, -(-count // mesh.size))


def _queue(keys: jax.Array) -> jax.Array:
    """The order in which lanes run: by key, and then as given.

    A batch waits for its slowest lane, and neighbouring cells from one start take the most similar times.
    """
    return jnp.lexsort(jax.random.key_data(keys).T)


def _deal(count: int, devices: int, batch: int) -> np.ndarray:
    """Each device's places in the queue, devices × rounds × batch. Places from `count` on are padding.

    Each round begins one device further on, or one device would get all the lanes of a slow cell.
    """
    rounds = -(-count // (devices * batch))
    device, turn, place = np.indices((devices, rounds, batch))
    return (turn * devices + (device + turn) % devices) * batch + place


@jax.jit(static_argnames=("model", "mesh", "batch", "keep_states"))
def _fit_dealt(
    model: Model, mesh: Mesh, batch: int, keep_states: bool, problem: Problem, lanes: tuple[Any, ...]
) -> Result:
    """Each device's results, in the order of `_deal`. No device waits for another."""
    keys, params, starts = lanes
    dealt = _queue(keys)[np.minimum(_deal(len(keys), mesh.size, batch), len(keys) - 1).ravel()]
    params = cast(params, problem.x.dtype)
    params = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (len(keys), *leaf.shape[1:])), params)

    def on_device(problem: Problem, lanes: Any) -> Result:
        def fit(lane: tuple[jax.Array, Any, jax.Array | None]) -> Result:
            key, params, start = lane
            own = problem if start is None else dataclasses.replace(problem, start=start)
            result = solve(model, key, own, params)
            return result if keep_states else dataclasses.replace(result, state=None)

        first = jax.tree.map(lambda leaf: leaf[0], lanes)
        if batch == 1 or (mesh.size > 1 and xla.deadlocks_in_batches(fit, first)):
            return lax.map(fit, lanes)
        return lax.map(fit, lanes, batch_size=batch)

    whole, split = PartitionSpec(), PartitionSpec("lanes")
    spread = jax.shard_map(on_device, mesh=mesh, in_specs=(whole, split), out_specs=split, check_vma=False)
    return spread(problem, jax.tree.map(lambda leaf: leaf[dealt], (keys, params, starts)))


@jax.jit(static_argnames=("mesh", "batch"))
def _gather(results: Result, keys: jax.Array, mesh: Mesh, batch: int) -> Result:
    """The results on every device, in the order of `keys`."""
    places = jnp.asarray(np.argsort(_deal(len(keys), mesh.size, batch).ravel()))[jnp.argsort(_queue(keys))]
    whole = lax.with_sharding_constraint(results, NamedSharding(mesh, PartitionSpec()))
    return jax.tree.map(lambda leaf: leaf[places], whole)


def sweep(
    model: Model,
    keys: jax.Array,
    problem: Problem,
    params: Any,
    *,
    starts: ArrayLike | None = None,
    batch: int | None = None,
    keep_states: bool = False,
) -> Result:
    """`solve` for each lane: a key, and that entry of every number in `params` (scalars are shared).

    Lanes run side by side under `vmap`, `batch` at a time, and the batches are dealt to all devices of all
    processes. Memory does not grow with the number of lanes unless `keep_states` is set. A batch runs until
    its slowest lane stops, so keep similar cells together, as `grid` does.

    `starts`, lanes × n, gives each lane its own `problem.start`, so lanes of one seed can share one k-means.

    Every process gets every result. They are gathered only once the fits have ended, since XLA aborts when
    a CPU device waits a minute for another.
    """
    mesh, batch = _spread(len(keys), batch)
    results = _fit_dealt(model, mesh, batch, keep_states, problem, (keys, params, starts))
    return _gather(jax.block_until_ready(results), keys, mesh, batch)


def precompile(
    model: Model, keys: jax.Array, problem: Problem, params: Any, *, starts: Any, batch: int | None = None
) -> None:
    """Compiles `sweep` for arguments of these shapes, which another thread can do while this one works."""
    mesh, batch = _spread(len(keys), batch)
    _fit_dealt.lower(model, mesh, batch, False, problem, (keys, params, starts)).compile()
