"""One sweep on two real processes, on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import time

import pytest
from study_cases import ROOT, read_csv

from rbsmf_jax import cli

SWEEP = ["sweep", "--workdir=run", "--config.data=ecoli", "--config.model=kmeans", "--config.seeds=180"]


def environment():
    return os.environ | {"JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu", "PYTHONPATH": str(ROOT)}


@contextlib.contextmanager
def two_processes(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "rbsmf_jax.cli", *SWEEP, "--config.chunk=3"]
    command += ["--processes=2", f"--coordinator=127.0.0.1:{port}"]
    started = []
    try:
        for index in range(2):
            (home := folder / str(index)).mkdir(exist_ok=True)
            with (folder / f"{index}.log").open("w") as log:
                arguments = [*command, f"--process_id={index}"]
                started.append(
                    subprocess.Popen(arguments, cwd=home, env=environment(), stdout=log, stderr=log)
                )
        yield started
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_killed_worker_loses_nothing_and_results_match_one_process(tmp_path, drawn):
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
        assert cli.main(SWEEP) == 0
        assert [process.wait(timeout=200) for process in both] == [0, 0], (tmp_path / "0.log").read_text()
    assert kept == {path: path.stat().st_ino for path in kept}
    assert not any((tmp_path / "1").iterdir())
    together, alone = read_csv(run / "lanes.csv"), read_csv(tmp_path / "run" / "lanes.csv")
    assert len(together) == 180
    for ours, theirs in zip(together, alone, strict=True):
        assert float(ours.pop("objective")) == pytest.approx(float(theirs.pop("objective")), rel=1e-4)
        assert ours == theirs
