"""One fit on two real processes, on loopback, with a number of samples that needs padding."""

import os
import pickle
import socket
import subprocess
import sys

import jax
import numpy as np

from rbsmf_jax import Problem, graphs, solve
from rbsmf_jax.models import rbsmf

WORKER = """
import pathlib, pickle, sys
import jax
import numpy as np
address, index = sys.argv[1], int(sys.argv[2])
jax.distributed.initialize(
    address, 2, index, coordinator_bind_address=address, cluster_detection_method="deactivate"
)
from rbsmf_jax.models import rbsmf
from rbsmf_jax.sharding import solve_sharded

problem, params, alone = pickle.loads(pathlib.Path(sys.argv[3]).read_bytes())
split = solve_sharded(rbsmf, jax.random.key(0), problem, params)
np.testing.assert_array_equal(split.labels, alone.labels)
np.testing.assert_allclose(split.objective, alone.objective, rtol=1e-4)
assert split.steps > 5
assert [shard.data.shape for shard in split.state.misfit.addressable_shards] == [(100, 16)]
"""


def test_two_processes_each_hold_half_and_match_one(tmp_path):
    rng, start = np.random.default_rng(0), np.arange(199, dtype=np.int32) % 4
    x = np.float32(rng.random((4, 16))[start] + 0.3 * rng.normal(size=(199, 16)))
    problem, params = Problem(x, 4, graphs.knn(x, 5, "heat", "edges"), start), rbsmf.Params(regroup=False)
    alone = solve(rbsmf, jax.random.key(0), problem, params)
    (case := tmp_path / "case").write_bytes(pickle.dumps(jax.device_get((problem, params, alone))))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu"}
    environment["XLA_FLAGS"] += " --xla_backend_optimization_level=0"
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, address, i, case], env=environment) for i in "01"
    ]
    try:
        assert [worker.wait(timeout=200) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
