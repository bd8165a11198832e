"""Writing a file so that it is either whole or absent."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a scratch file with the same suffix, which replaces `path` only if the block succeeds.

    A symbolic link stays and its file is replaced, and that file keeps its mode. The scratch file lies beside
    it, because on Windows a file that is moved out of a temporary folder keeps its owner-only access.
    """
    target = Path(os.path.realpath(path))
    replacing = target.exists()
    if replacing and not target.is_file():
        raise FileExistsError(f"{path} is not a regular file, so it is not replaced.")
    scratch = target.with_name(f".partial-{secrets.token_hex(8)}{Path(path).suffix}")
    scratch.touch(0o600 if replacing else 0o666, exist_ok=False)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if replacing:
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
