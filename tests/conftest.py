"""The tests compile with the flags that the studies ship with."""

import os

from rbsmf_jax.support import settings

os.environ["XLA_FLAGS"] = settings.study_flags()
