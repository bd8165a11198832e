"""One self-contained page about a fit: no script, no request, and a size that does not grow with the data."""

from rbsmf_jax.report.page import write_report

__all__ = ["write_report"]
