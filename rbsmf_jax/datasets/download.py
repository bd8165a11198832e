"""Finding, and if need be downloading, the benchmark files that are not part of the package."""

import hashlib
import os
from pathlib import Path

from rbsmf_jax.support.settings import cache_folder

_MIRROR = "https://raw.githubusercontent.com"
_SCIKIT_FEATURE = f"{_MIRROR}/jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data"
_TIMEOUT = (5, 30)  # seconds to connect, and seconds of silence

# File name: (address of its folder, SHA-256).
FILES = {
    "ORL.mat": (_SCIKIT_FEATURE, "e257ec36002e48688ed7f3b9fda13f479f2fd98864fa0672d1353eda1912b189"),
    "COIL20.mat": (_SCIKIT_FEATURE, "4595ebdda07f47b0eb014fcfaddc22b452f9aed9c1d9261a0d5bc336c1ee1344"),
    "Yale_32x32.mat": (
        f"{_MIRROR}/ma-xu/ORL3/0efe9e8df8fd3642fbf1f5e258f51165e475b1f1",
        "beb3cc9f448c1ab786583c8f5429368c299843ee88263f9650ed463004ef7633",
    ),
    "USPS.mat": (
        f"{_MIRROR}/chenbocqu/SEMMDL/b1d83a52caceb56b93f098ed71cf5d0700aa8880/data",
        "c43494fd33248f6932ea68ba9f36db7bfff998a8cd1f61aad7e831b189b288ab",
    ),
    "umist.mat": (
        f"{_MIRROR}/domainxz/unsupervised-feature-selection-evaluation"
        "/ecb50ba47a12fe7de96f2de18705491abcd340ec/data",
        "367985acec435a98eb7e6c618ffa5e9fdb8dd78500ed90fb2cd35b7e9b0d9e9f",
    ),
    "seeds_dataset.txt": (
        f"{_MIRROR}/FiapGrupoEntregas/Cap3_Fase4/b820e82f82460065679236520518ca1db4bdd9de",
        "1f3f83c0d8485ae9148061389d19628607e3f5660e3d6f40ec9102fb398bb12f",
    ),
}


class MissingData(FileNotFoundError):
    """A benchmark file is not at hand. The message says where to get it and where to put it."""


def data_dir() -> Path:
    """The folder that RBSMF_DATA_DIR names, or else the user's cache."""
    if folder := os.environ.get("RBSMF_DATA_DIR"):
        return Path(folder).expanduser()
    return cache_folder()


def fetch(name: str) -> Path:
    """The path of a file in `FILES`, checked against its SHA-256. A file that is there is never replaced."""
    address, sha256 = FILES[name]
    path = data_dir() / name
    remedy = f"Get it from {address}/{name} and save it as {path} (RBSMF_DATA_DIR sets the folder)."
    if path.exists():
        if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            raise MissingData(f"{path} is not the published file: its SHA-256 differs. {remedy}")
        return path
    import pooch

    try:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT)
        pooch.retrieve(f"{address}/{name}", f"sha256:{sha256}", name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        cause = "its SHA-256 differs" if isinstance(error, ValueError) else type(error).__name__
        raise MissingData(f"{name} could not be downloaded ({cause}). {remedy}") from error
    return path
