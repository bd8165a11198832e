import subprocess
import sys

import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image
from scipy import sparse

from rbsmf_jax.io.read import read

X = np.random.default_rng(0).poisson(1, (6, 4)).astype(float)
Y = np.array([1, 1, 2, 2, 3, 3])
LABELS = list("112233")


def dense(x):
    return x.toarray() if sparse.issparse(x) else x


def test_npy(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, np.column_stack([X, Y]))
    samples = read(path, set_aside=["5"])
    np.testing.assert_array_equal(samples.x, X)
    assert list(samples.columns["5"]) == LABELS
    assert read(path, transpose=True).x.shape == (5, 6)
    np.save(path, Y)
    assert read(path).x.shape == (6, 1)


def test_npz_of_images(tmp_path):
    images = np.arange(36).reshape(6, 2, 3)
    np.savez(tmp_path / "x.npz", pictures=images, y=Y, ids=list("abcdef"))
    samples = read(tmp_path / "x.npz", set_aside=["Y"])
    np.testing.assert_array_equal(samples.x.reshape(-1, *samples.image_shape), images)
    assert (list(samples.ids), list(samples.columns["Y"])) == (list("abcdef"), LABELS)


def test_sparse_formats_stay_sparse(tmp_path):
    x = sparse.csr_array(X)
    sparse.save_npz(tmp_path / "csc.npz", x.tocsc())
    sparse.save_npz(tmp_path / "coo.npz", x.tocoo())
    np.savez(tmp_path / "parts.npz", data=x.data, indices=x.indices, indptr=x.indptr, shape=x.shape, y=Y)
    scipy.io.mmwrite(tmp_path / "x.mtx", x)
    scipy.io.savemat(tmp_path / "x.mat", {"fea": x.tocsc(), "gnd": Y})
    for path in tmp_path.iterdir():
        samples = read(path)
        assert isinstance(samples.x, sparse.csr_array)
        np.testing.assert_array_equal(samples.x.toarray(), X)


@pytest.mark.parametrize(
    "variables",
    [
        {"fea": X, "gnd": Y[:, None]},
        {"X": X.T, "Y": Y},
        {"Train": X.T, "trainlabels": Y},
        {"X": X.T, "Y": np.eye(3)[Y - 1]},
        {"X": X.reshape(6, 2, 2).transpose(1, 2, 0), "labels": np.array(LABELS, dtype=object)},
    ],
)
def test_matlab(tmp_path, variables):
    scipy.io.savemat(tmp_path / "x.mat", variables)
    label = list(variables)[1]
    np.testing.assert_array_equal(read(tmp_path / "x.mat").x, X)
    assert list(read(tmp_path / "x.mat", set_aside=[label]).columns[label]) == LABELS


@pytest.mark.parametrize("is_sparse", [False, True])
def test_matlab_7_3(tmp_path, is_sparse):
    path = tmp_path / "x.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        file["gnd"] = Y[None].astype(float)
        if is_sparse:
            x, group = sparse.csc_array(X), file.create_group("fea")
            group.attrs["MATLAB_sparse"] = np.uint64(6)
            group["data"], group["ir"], group["jc"] = x.data, x.indices.astype("u8"), x.indptr.astype("u8")
        else:
            file["fea"] = X.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    samples = read(path, set_aside=["gnd"])
    assert sparse.issparse(samples.x) == is_sparse
    np.testing.assert_array_equal(dense(samples.x), X)
    assert list(samples.columns["gnd"]) == LABELS


def test_folder_of_images(tmp_path):
    pixels = np.arange(12, dtype=np.uint8).reshape(3, 4)
    for folder in "ab":
        (tmp_path / folder).mkdir()
    Image.fromarray(pixels).save(tmp_path / "a/10.PNG")
    Image.fromarray(pixels.astype(np.uint16) * 1000).save(tmp_path / "a/2.png")
    Image.new("RGB", (9, 9), (50, 50, 50)).save(tmp_path / "b/1.bmp")
    (tmp_path / "README").write_text("Three images")
    (tmp_path / "._1.png").write_text("Left by a file manager")
    samples = read(tmp_path, set_aside=["folder"])
    assert list(samples.ids) == ["a/2.png", "a/10.PNG", "b/1.bmp"]
    assert (list(samples.columns["folder"]), samples.image_shape) == (["a", "a", "b"], (3, 4))
    np.testing.assert_allclose(samples.x, [np.arange(12) * 1000, np.arange(12), [50] * 12], rtol=1e-5)
    (tmp_path / "b/2.png").write_text("Damaged")
    with pytest.raises(ValueError, match=r"2\.png"):
        read(tmp_path)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".mtx", ".xlsx", ".csv.gz"])
def test_a_damaged_file_is_a_value_error(tmp_path, suffix):
    (tmp_path / f"x{suffix}").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=f"x{suffix}"):
        read(tmp_path / f"x{suffix}")


def test_refusals(tmp_path):
    x = X.copy()
    x[4, 2] = -np.inf
    np.save(tmp_path / "dense.npy", x)
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_array(x))
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    np.save(tmp_path / "none.npy", X[:0])
    np.savez(tmp_path / "index.npz", data=[1.0], indices=[9], indptr=[0, 1], shape=[1, 2])
    (tmp_path / "huge.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n9 9 {10**12}\n")
    messages = {
        "dense.npy": "Row 5, column '3' is infinite",
        "sparse.npz": "Row 5, column '3' is infinite",
        "pickled.npy": "pickle",
        "none.npy": "no samples",
        "index.npz": "indices",
        "huge.mtx": "needs about 28,000.0 GB",
    }
    for name, message in messages.items():
        with pytest.raises(ValueError, match=message):
            read(tmp_path / name)


def test_importing_loads_no_heavy_library():
    code = "import sys, rbsmf_jax.io.read, rbsmf_jax.io.write, rbsmf_jax.datasets; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "anndata", "h5py", "pooch", "PIL", "xlsxwriter"} & set(loaded.split())
