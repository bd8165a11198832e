import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image
from scipy import sparse

from rbsmf_jax.io import arrays
from rbsmf_jax.io.images import resized
from rbsmf_jax.io.read import read
from rbsmf_jax.io.write import write_anndata
from rbsmf_jax.support.errors import InputError

X = np.random.default_rng(0).poisson(1, (6, 4)).astype(float)
Y = np.array([1, 1, 2, 2, 3, 3])
LABELS = list("112233")
BARCODES = [f"AAC{letter}-1" for letter in "ACGTNX"]
SYMBOLS = ["CD4", "NA", "CD4", "CD8"]
KINDS = ["Gene Expression"] * 3 + ["Antibody Capture"]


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
    pytest.importorskip("pymatreader")
    path = tmp_path / "x.mat"
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as file:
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


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_objects_beside_the_data(version):
    """The files hold two strings, a table, a datetime, {} and a struct. The package mat-io wrote them."""
    if version == "v7.3":
        pytest.importorskip("pymatreader")
    samples = read(Path(__file__).parent / "data" / f"objects-{version}.mat", set_aside=["names"])
    np.testing.assert_array_equal(samples.x, np.arange(24).reshape(6, 4))
    assert list(samples.columns["names"]) == ["aa", "aa", "b", "b", "cc", "cc"]


def write_10x(folder, prefix, end, genes):
    def write(name, lines):
        with (gzip.open if end else open)(folder / f"{prefix}{name}{end}", "wt") as file:
            file.writelines(f"{line}\n" for line in lines)

    entries = [f"{gene + 1} {cell + 1} {X[cell, gene]:.0f}" for cell, gene in np.argwhere(X)]
    write("matrix.mtx", ["%%MatrixMarket matrix coordinate integer general", f"4 6 {len(entries)}", *entries])
    write("barcodes.tsv", BARCODES)
    kinds = [f"\t{kind}" if genes == "features" else "" for kind in KINDS]
    write(f"{genes}.tsv", [f"ENSG{at}\t{SYMBOLS[at]}{kinds[at]}" for at in range(4)])
    return folder / f"{prefix}matrix.mtx{end}"


def assert_cells(samples, genes):
    assert (list(samples.ids), samples.feature_names) == (BARCODES, ["CD4", "NA", "CD4-1", "CD8"][:genes])
    np.testing.assert_array_equal(samples.x.toarray(), X[:, :genes])


@pytest.mark.parametrize(("prefix", "end", "genes"), [("", ".gz", "features"), ("GSM1_", "", "genes")])
def test_10x_cells_are_the_samples(tmp_path, prefix, end, genes):
    matrix = write_10x(tmp_path, prefix, end, genes)
    for samples in read(tmp_path), read(matrix), read(matrix, transpose=True):
        assert_cells(samples, 3 if genes == "features" else 4)
    write_10x(tmp_path, "GSM2_", end, genes)
    with pytest.raises(InputError, match="Name one"):
        read(tmp_path)
    (tmp_path / f"{prefix}{genes}.tsv{end}").unlink()
    with pytest.raises(InputError, match="features"):
        read(matrix)


def test_10x_cells_are_written_as_anndata(tmp_path):
    anndata = pytest.importorskip("anndata")
    write_anndata(read(write_10x(tmp_path, "", "", "genes")), tmp_path / "out.h5ad", {"group": Y}, {}, {})
    assert_cells(read(tmp_path / "out.h5ad"), 4)
    assert list(anndata.read_h5ad(tmp_path / "out.h5ad").obs["group"]) == LABELS


@pytest.mark.parametrize("version", [2, 3])
def test_10x_hdf5(tmp_path, version):
    x = sparse.csc_array(X.T)
    with pytest.importorskip("h5py").File(tmp_path / "x.h5", "w") as file:
        group = file.create_group("matrix" if version == 3 else "GRCh38")
        group.update(
            data=x.data, indices=x.indices, indptr=x.indptr, shape=x.shape, barcodes=np.bytes_(BARCODES)
        )
        group["features/name" if version == 3 else "gene_names"] = np.bytes_(SYMBOLS)
        if version == 3:
            group["features/feature_type"] = np.bytes_(KINDS)
    assert_cells(read(tmp_path / "x.h5"), 3 if version == 3 else 4)


@pytest.mark.parametrize(("form", "filling"), [(np.asarray, np.nan), (sparse.csr_matrix, 0)])
def test_layers_and_absent_genes(tmp_path, form, filling):
    anndata = pytest.importorskip("anndata")
    wide, path = np.hstack([X, X + 1]), tmp_path / "x.h5ad"
    data = anndata.AnnData(form(wide), layers={"counts": form(2 * wide)})
    data.raw = data
    data[:, :7].copy().write_h5ad(path)
    np.testing.assert_array_equal(dense(read(path, layer="Counts").x), 2 * wide[:, :7])
    np.testing.assert_array_equal(dense(read(path, layer="raw").x), wide)
    with pytest.raises(InputError, match=r"no layer 'spliced'.* 'X', 'raw', 'counts'"):
        read(path, layer="spliced")
    samples = read(path, keep=list("76543210"), only=True)
    np.testing.assert_array_equal(dense(samples.x), np.column_stack([[filling] * 6, wide[:, 6::-1]]))
    assert any("1 absent column" in note and "'7'" in note for note in samples.notes)
    with pytest.raises(InputError, match="no column '7'"):
        read(path, keep=list("70"), only=True)


def test_images_are_compared_as_a_person_sees_them(tmp_path):
    upright = np.full((4, 2, 3), 255, np.uint8)
    upright[0, 0] = (255, 0, 0)
    Image.fromarray(upright).save(tmp_path / "0.png")
    hidden = np.zeros((4, 2, 4), np.uint8)
    hidden[0, 0] = (255, 0, 0, 255)
    Image.fromarray(hidden).save(tmp_path / "1.png")
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    for name in ("2.png", "3.png", "4.webp", "5.tiff"):
        Image.fromarray(np.rot90(upright)).save(tmp_path / name, exif=exif, lossless=True)
    Image.new("RGB", (2, 4), (0, 130, 0)).save(tmp_path / "6.png")  # as bright as red
    Image.new("L", (2, 4), 76).save(tmp_path / "7.png")
    samples = read(tmp_path)
    assert samples.image_shape == (4, 2, 3) and not any("Resized" in note for note in samples.notes)
    np.testing.assert_array_equal(samples.x, [upright.ravel()] * 6 + [[0, 130, 0] * 8, [76] * 24])
    grey = resized(samples.x, (4, 2, 3), (4, 2))
    np.testing.assert_allclose(grey[0], np.ravel(Image.fromarray(upright).convert("F")), rtol=1e-6)
    np.testing.assert_allclose(resized(grey[-1:], (4, 2), (2, 2, 3)), [[76] * 12], rtol=1e-6)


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


@pytest.mark.parametrize(
    "suffix", [".npy", ".npz", ".mat", ".mtx", ".xlsx", ".csv.gz", ".h5ad", ".h5", ".parquet", ".jsonl"]
)
def test_a_damaged_file_is_the_users_error(tmp_path, suffix):
    (tmp_path / f"x{suffix}").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=f"x{suffix}"):
        read(tmp_path / f"x{suffix}")


@pytest.mark.parametrize("bug", [ValueError, KeyError, TypeError])
def test_a_bug_in_a_reader_is_not(tmp_path, monkeypatch, bug):
    def choose(*_):
        raise bug

    monkeypatch.setattr(arrays, "_choose", choose)
    np.savez(tmp_path / "x.npz", x=X)
    with pytest.raises(bug) as caught:
        read(tmp_path / "x.npz")
    assert caught.type is bug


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
