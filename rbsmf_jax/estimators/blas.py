"""Keeping NumPy's and SciPy's own threads out of a fit."""

import scipy.linalg  # noqa: F401  # the controller finds only the libraries that are loaded
from threadpoolctl import ThreadpoolController

quiet_blas = ThreadpoolController().select(threading_layer="pthreads").wrap(limits=1)
"""A fit alternates between small NumPy products and XLA's or OpenMP's threads. OpenBLAS's own threads would
spin against those, which costs far more than they gain."""
