import functools
import hashlib
import http.server
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.spatial.distance import cdist

from rbsmf_jax import datasets
from rbsmf_jax.datasets import download

SEEDS = "seeds_dataset.txt"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RBSMF_DATA_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def mirror(tmp_path, cache, monkeypatch):
    """A server on loopback that stands in for the mirror of Seeds. Yields the file that it serves."""
    served = tmp_path / SEEDS
    served.write_text("1.5\t2\t\t7\n2.5\t4\t9\n")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        entry = (f"http://127.0.0.1:{server.server_port}", hashlib.sha256(served.read_bytes()).hexdigest())
        monkeypatch.setitem(download.FILES, SEEDS, entry)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "file", "shape", "k"),
    [
        ("orl", None, (400, 14 * 12), 40),
        ("ecoli", None, (336, 7), 8),
        ("vote", None, (435, 16), 2),
        ("orl32", "ORL.mat", (400, 1024), 40),
        ("yale", "Yale_32x32.mat", (165, 256), 15),
        ("usps", "USPS.mat", (300, 256), 10),
        ("umist", "umist.mat", (575, 28 * 23), 20),
        ("seeds", SEEDS, (210, 7), 3),
        ("coil20", "COIL20.mat", (1440, 1024), 20),
    ],
)
def test_sets_have_the_papers_sizes_and_labels_that_fit(name, file, shape, k):
    if file and not (Path(os.environ.get("RBSMF_DATA_DIR", "absent")) / file).exists():
        pytest.skip(f"{file} is not in RBSMF_DATA_DIR")
    data = datasets.load(name)
    assert (data.x.shape, data.x.dtype, data.k, set(data.y)) == (shape, np.float64, k, set(range(k)))
    x = data.unit_scaled()
    assert (x.min(), x.max()) == (0, 1)
    nearest = cdist(x[::5], x).argsort(axis=1)[:, 1]
    assert np.mean(data.y[nearest] == data.y[::5]) > 0.5 + 0.3 * (k == 2)


def test_unit_scaling():
    x, y = np.array([[0, 2, 7], [4, np.nan, 7], [8, 4, 7]]), np.zeros(3, int)
    np.testing.assert_array_equal(datasets.Dataset(x, y).unit_scaled(), [[0, 0, 0], [0.5, 0.5, 0], [1, 1, 0]])
    np.testing.assert_array_equal(datasets.Dataset(x, y, (1, 3)).unit_scaled()[0], [0, 0.25, 0.875])


def test_vote_keeps_its_missing_cells():
    assert np.isnan(datasets.load("vote").x).sum() == 392


def test_faces_are_upright():
    mean = datasets.load("orl", size=(28, 23)).x.mean(axis=0).reshape(28, 23)
    assert np.abs(mean - mean[:, ::-1]).mean() < np.abs(mean - mean[::-1]).mean()
    assert mean[:2].mean() < mean[7:10].mean()  # hair above the forehead


def test_usps_is_drawn_by_class_and_turned_upright(cache, monkeypatch):
    images = np.random.default_rng(0).random((400, 16, 16))
    labels = np.arange(400) % 10 + 1
    images[:, 0, 1] = labels % 10
    columns = np.stack([image.ravel(order="F") for image in images], axis=1)
    cache.mkdir()
    halves = {"Train_DAT": columns[:, :300], "Test_DAT": columns[:, 300:]}
    savemat(cache / "USPS.mat", halves | {"trainlabels": labels[:300], "testlabels": labels[300:]})
    digest = hashlib.sha256((cache / "USPS.mat").read_bytes()).hexdigest()
    monkeypatch.setitem(download.FILES, "USPS.mat", ("", digest))
    first, again, second = (datasets.load("usps", draw=draw) for draw in (0, 0, 1))
    assert list(np.bincount(first.y)) == [30] * 10
    np.testing.assert_array_equal(first.x[:, 1], first.y)
    assert np.array_equal(first.x, again.x) and not np.array_equal(first.x, second.x)


def test_jaffe_comes_from_the_users_folder(cache):
    with pytest.raises(datasets.MissingData, match=r"zenodo.*jaffe"):
        datasets.load("jaffe")
    (cache / "jaffe").mkdir(parents=True)
    for grey, name in enumerate(["KA.AN1.39.tiff", "KA.HA1.29.tiff", "YM.AN1.61.TIFF"]):
        Image.new("L", (64, 64), grey).save(cache / "jaffe" / name)
    data = datasets.load("jaffe")
    assert (list(data.y), data.image_shape, list(data.x[:, 0])) == ([0, 0, 1], (16, 16), [0, 1, 2])


def test_a_download_is_kept(mirror):
    assert datasets.load("seeds").x.tolist() == [[1.5, 2], [2.5, 4]]
    mirror.unlink()
    assert list(datasets.load("seeds").y) == [0, 1]


def test_a_wrong_or_absent_download_leaves_nothing(mirror, cache):
    mirror.write_text("something else")
    with pytest.raises(datasets.MissingData, match="SHA-256"):
        datasets.load("seeds")
    mirror.unlink()
    with pytest.raises(datasets.MissingData, match=rf"Get it from http.* save it as .*cache.{SEEDS}"):
        datasets.load("seeds")
    assert not list(cache.iterdir())


def test_another_file_of_that_name_is_not_replaced(mirror, cache):
    cache.mkdir()
    (cache / SEEDS).write_text("mine")
    with pytest.raises(datasets.MissingData, match="not the published file"):
        datasets.load("seeds")
    assert (cache / SEEDS).read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("olr", None, "orl32"), ("vote", (4, 4), "table"), ("orl", (0, 4), "positive")],
)
def test_bad_arguments(name, size, message):
    with pytest.raises(ValueError, match=message):
        datasets.load(name, size=size)
