"""Records as pytrees."""

import jax

from rbsmf_jax.pytree import record, static


def record_with(constant):
    @record
    class Scaled:
        value: float
        unit: str = static("m")
        factor = constant

    return Scaled


def test_static_fields_stay_out_of_the_leaves():
    kind = record_with(2)
    assert jax.tree.map(lambda value: value + 1, kind(1.0, "s")) == kind(2.0, "s")
    assert jax.tree.structure(kind(1.0, "s")) != jax.tree.structure(kind(1.0))


def test_records_with_equal_fields_never_share_a_trace():
    """Equal structures would be confused only when their hashes are near, hence the many classes."""
    kinds = [record_with(factor) for factor in range(1, 100)]
    assert jax.tree.structure(kinds[0](1.0)) != jax.tree.structure(kinds[1](1.0))
    repeated = jax.jit(lambda scaled: scaled.value * jax.numpy.ones(scaled.factor))
    assert [repeated.eval_shape(kind(1.0)).shape for kind in kinds] == [(kind.factor,) for kind in kinds]
