"""The tests compile with the flags that the studies ship with, and keep that code out of the user's cache."""

import os

from rbsmf_jax.support import settings

os.environ["XLA_FLAGS"] = settings.study_flags()


def pytest_configure(config):
    os.environ["XDG_CACHE_HOME"] = str(config.rootpath / ".pytest_cache")
