"""Every number of the recipe, apart from the judge's fitted table."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Constants:
    # Kinds of data
    low_columns: int = 3
    """Data with at most this many columns, all numeric, is `low`."""
    table_columns: int = 100
    """With at most this many, or with categories, it is a `table`."""
    word_zeros: float = 0.9
    """Wider data with this share of zeros, and no negative value, is `words`."""

    # Gross outliers
    outlier_score: float = 3.0
    """A row is far if it lies this many times the usual distance from the centre."""
    usual_quantile: float = 0.75
    """The usual distance is the one that this share of the rows stay within."""
    column_tail: float = 0.02
    """The share of a column, at each end, that does not set its unit in that distance."""

    # Views
    spare_axes: int = 8
    """A table's view keeps k principal axes and this many more, and a wide one 2.5 times as many in all."""
    lift: float = 3.0
    """The constant that joins each whitened row before it gets unit length, so that length still counts."""
    skewness: float = 1.2
    """A table's column is logged until it is no more skewed than this."""
    discrete_values: int = 10
    """A column with no more values than this is discrete."""
    independent_weight: float = 0.1
    """The squared weight of a column that depends on no other, beside 1 more for the most dependent."""

    # Graphs
    neighbours: int = 12
    far_neighbours: int = 50
    """In a near graph, and in a far one; but never more than a cluster of the mean size can supply."""
    one_sided_weight: float = 0.1
    """The weight of an edge that only one end asks for, beside 1 more for a mutual one."""
    diffusion_steps: int = 12

    # Mixtures and trees
    mixture_axes: int = 32
    least_variance: float = 1e-3
    """No cluster is thinner than this share of the mean variance, in any direction."""
    own_covariances: int = 32
    """With more clusters than this, all share one covariance."""
    topic_length: float = 15.0
    """Every document counts as this many words, which keeps its memberships soft."""
    topic_smoothing: float = 0.3
    """How much of the overall word distribution joins each topic's."""
    community_sharpness: float = 12.0
    """How strongly a sample prefers the community that its walks favour."""
    even_gini: float = 0.3
    uneven_gini: float = 0.7
    """The inequality of cluster sizes that each of the two spanning-tree candidates allows."""

    # The judge
    least_cut: float = 0.002
    """Cuts below this share of a cluster's edges are equally clean."""
    sample_handicap: float = 0.01
    """What a near graph's score gains if it was judged on a sample, which undersells it."""
    temperature: float = 0.03
    """A candidate whose score is this far below the best has 1/e of its say in the confidence."""
    runner_up_gap: float = 0.12
    """An alternative scores at most this far below the winner."""
    false_alarms: float = 1e-3
    """The chance that one test for structure fires on data that has none."""

    # Known labels
    spreading: float = 0.95
    """The share of a known label that each step of a walk carries on."""

    # Prediction
    voters: int = 8
    sharpness: float = 4.0
    """A prototype's vote falls with this power of its squared distance."""

    # Budgets, which bound time, memory and disclosure. No score chose them.
    judged_rows: int = 2048
    fitted_rows: int = 6000
    """The rows on which a view is fitted; ten times as many if they are sparse."""
    centre_rows: int = 500
    """The rows that set a cluster's centre for the outlier scores."""
    exact_search_rows: int = 10_000
    cell_rows: int = 128
    listings: int = 6
    """With more rows, neighbours are sought in about `listings` cells of `cell_rows` rows."""
    mixture_steps: int = 20
    settled: float = 2e-3
    """A mixture stops sooner once a step moves less than this share of the memberships."""
    most_table_columns: int = 400
    """A table compares every pair of its columns, so wider data is not one even if it has categories."""
    most_axes: int = 256
    most_clusters: int = 60
    """The cap on a chosen k."""
    prototype_rows: int = 3
    """The fewest rows that a prototype averages."""
    most_prototypes: int = 4096


RECIPE = Constants()
