"""One sweep on two real processes, on loopback."""

import contextlib
import csv
import os
import socket
import subprocess
import sys
import time

import pytest

from rbsmf_jax.study import config, search

FIELDS = {"data": "ecoli", "model": "kmeans", "seeds": "180", "chunk": "3"}


@contextlib.contextmanager
def two_processes(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "rbsmf_jax.cli", "sweep", "--workdir=run", "--processes=2"]
    command += [f"--coordinator=127.0.0.1:{port}", *(f"--config.{k}={v}" for k, v in FIELDS.items())]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu"}
    started = []
    try:
        for index in range(2):
            (home := folder / str(index)).mkdir(exist_ok=True)
            with (folder / f"{index}.log").open("w") as log:
                arguments = [*command, f"--process_id={index}"]
                started.append(subprocess.Popen(arguments, cwd=home, env=environment, stdout=log, stderr=log))
        yield started
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_killed_worker_loses_nothing_and_results_match_one_process(tmp_path):
    run = tmp_path / "0" / "run"
    with two_processes(tmp_path) as (leader, worker):
        while not any(run.glob("chunks/*.npz")):
            assert leader.poll() is None, (tmp_path / "0.log").read_text()
            time.sleep(0.005)
        worker.kill()
        assert leader.wait(timeout=200) != 0
    assert "Traceback" not in (tmp_path / "0.log").read_text()
    assert not (run / "summary.json").exists()
    kept = {path: path.stat().st_ino for path in run.glob("chunks/*.npz")}

    with two_processes(tmp_path) as both:
        search.run(
            config.resolve(search.preset(), None, [f"--config.{k}={v}" for k, v in FIELDS.items()]),
            tmp_path / "alone",
        )
        assert [process.wait(timeout=200) for process in both] == [0, 0], (tmp_path / "0.log").read_text()
    assert kept == {path: path.stat().st_ino for path in kept}
    assert not any((tmp_path / "1").iterdir())
    together, alone = (
        list(csv.DictReader((folder / "lanes.csv").read_text().splitlines()))
        for folder in (run, tmp_path / "alone")
    )
    assert len(together) == 180
    for ours, theirs in zip(together, alone, strict=True):
        assert float(ours.pop("objective")) == pytest.approx(float(theirs.pop("objective")), rel=1e-4)
        assert ours == theirs
