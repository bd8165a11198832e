"""Filling a page's template, with every user's text escaped."""

import os
from typing import Any

import jinja2

from rbsmf_jax.io.samples import counted
from rbsmf_jax.report.wording import figure
from rbsmf_jax.support.atomic import atomic

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {"counted": counted, "figure": figure}


def write_page(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    """Writes the filled template, whole or not at all."""
    page = _ENVIRONMENT.get_template(template).render(**values)
    with atomic(path) as scratch:
        scratch.write_text(page, "utf-8", "replace")
