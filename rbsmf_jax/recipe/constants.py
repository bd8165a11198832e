"""Every number of the recipe, apart from the judge's table, the models' `Params` and the batch step's own."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Tuned:
    """The numbers that a score or a hard case chose. `benchmarks.constants` measures what each earns."""

    # Kinds of data
    low_columns: int = 3
    """Data with at most this many columns, all numeric, is `low`."""
    table_columns: int = 100
    """With at most this many, or with categories, it is a `table`."""
    word_zeros: float = 0.9
    """Wider data with this share of zeros, and no negative value, is `words`."""
    leading_share: float = 0.1
    """Other wide data is `diffuse` if no principal axis holds this share of its variance, and only this share
    of its columns have less than this share of the largest variance."""

    # Gross outliers and missing cells
    outlier_score: float = 3.0
    """A row is far if it lies this many times the usual distance from the centre."""
    usual_quantile: float = 0.75
    """The usual distance is the one that this share of the rows stay within."""
    column_tail: float = 0.02
    """The share of a column, at each end, that does not set its unit in that distance."""
    loneliness: float = 0.25
    """A far row is alone if its second neighbour is this share as far as in a uniform background."""
    two_valued_range: float = 0.3
    """The range of a yes/no column beside graded ones of range 1, in the whitened view and outlier scores."""

    # Views
    spare_axes: int = 8
    """A table's view keeps k principal axes and this many more."""
    wide_axes: float = 2.5
    """A wide view keeps this many times as many."""
    lift: float = 3.0
    """The constant that joins each whitened row before it gets unit length, so that length still counts."""
    skewness: float = 1.2
    """A table's column is logged until it is no more skewed than this."""
    discrete_values: int = 10
    tied_share: float = 0.25
    """A column is discrete if it has no more values than the first, or this share of its rows on one."""
    strongest_links: int = 3
    most_bins: int = 8
    """A column's dependence is the sum of its strongest links to others, measured on quantile bins."""
    independent_weight: float = 0.1
    """The squared weight of a column that depends on no other, beside 1 more for the most dependent."""

    # Graphs
    neighbours: int = 12
    far_neighbours: int = 50
    """In a near graph, and in a far one; but never more than a cluster of the mean size can supply."""
    one_sided_weight: float = 0.1
    """The weight of an edge that only one end asks for, beside 1 more for a mutual one."""

    # Mixtures and trees
    least_variance: float = 1e-3
    """No cluster, and no model of missing cells, is thinner than this share of the mean variance."""
    topic_length: float = 15.0
    """Every document counts as this many words, which keeps its memberships soft."""
    topic_smoothing: float = 0.3
    """How much of the overall word distribution joins each topic's."""
    even_gini: float = 0.3
    loose_gini: float = 0.7
    """The least and the most inequality of cluster sizes that a spanning-tree candidate allows."""

    # The judge
    least_cut: float = 0.002
    """Cuts below this share of a cluster's edges are equally clean."""
    rows_per_axis: int = 8
    """A criterion uses one axis for this many rows, since more would fit any partition."""
    sample_handicap: float = 0.01
    """What a near graph's score gains if it was judged on a sample, which undersells it."""
    temperature: float = 0.03
    """A candidate whose score is this far below the best has 1/e of its say."""
    remoteness: float = 0.25
    """Confidence falls with this power of a row's distance from its cluster's mean."""
    runner_up_gap: float = 0.12
    """A partition that scores this far below the winner is clearly worse, and no alternative."""

    # Structure, and k
    shared_margin: float = 1.1
    """A principal axis of wide data counts if it is this many times as strong as the null's."""
    scouting_k: int = 8
    """The k for which views and graphs are made while the real one is unknown."""

    # Known labels and prediction
    spreading: float = 0.95
    """The share of a known label that each step of a walk carries on."""
    sharpness: float = 4.0
    """A prototype's vote falls with this power of its squared distance."""


@dataclasses.dataclass(frozen=True)
class Constants(Tuned):
    """With the budgets, which bound time, memory, disclosure and false alarms."""

    # Rows
    judged_rows: int = 2048
    fitted_rows: int = 6000
    sparse_allowance: int = 10
    """The rows on which a view is fitted, and how many times as many if they are sparse."""
    rough_rows: int = 500
    """The rows behind a rough estimate: of a cluster's centre, of the leading share, of an unused imputer."""
    remote_parts: int = 32
    sketch_axes: int = 16
    rows_per_part: int = 8
    """A sample has a few rows from each of these parts of the data, as a random projection shows them."""
    exact_search_rows: int = 10_000
    cell_rows: int = 128
    listings: int = 6
    """With more rows, neighbours are sought in about `listings` cells of `cell_rows` rows."""
    weak_edge: float = 0.5
    """Such a graph drops the edges below this share of a usual one-sided weight."""
    resampled_share: float = 0.8

    # Columns and axes
    most_table_columns: int = 400
    """A table compares every pair of its columns, so wider data is not one even if it has categories."""
    most_axes: int = 256
    detailed_axes: int = 100
    mixture_axes: int = 32
    filling_axes: int = 40
    tested_axes: int = 8
    """The axes of any view, of the detailed one, of a mixture, of missing cells and of the structure test."""
    spare_eigenvectors: int = 50
    """A diffusion map has 2k eigenvectors, or k and this many."""

    # Steps and attempts
    restarts: int = 4
    restart_work: float = 3e7
    """Of k-means, from k-means++; fewer where restarts times cells times k would be more than this."""
    lloyd_steps: int = 300
    settled_centres: float = 1e-4
    """A run stops sooner once its centres' squared moves add up to this share of a column's variance."""
    mixture_steps: int = 20
    mixture_rows: int = 30_000
    topic_work: int = 2**21
    """The most steps of a mixture, the rows that fit a robust one, and topics' most rows times steps."""
    settled: float = 2e-3
    """A mixture stops sooner once a step moves less than this share of the memberships."""
    own_covariances: int = 32
    """With more clusters than this, all share one covariance."""
    most_clusters: int = 60
    tried_counts: int = 20
    believed_attempts: int = 16
    """The cap on a chosen k, the values that are tried, and the attempts that have a say."""
    fewest_compared: int = 9
    """With fewer distinct rows, no values of k are compared."""

    # The tests for structure
    tested_rows: int = 1000
    tested_counts: tuple[int, ...] = (2, 3, 6)
    valley_bins: tuple[int, ...] = (8, 16, 32)
    nulls: int = 20
    false_alarms: float = 1e-3
    """The simulated Gaussians of a test, and the chance that one fires on data without any."""
    shuffled_false_alarms: float = 1e-5
    """The same against shuffled columns, whose skew gives that null a longer tail than a Gaussian's."""

    # Answers
    most_alternatives: int = 3
    alike: float = 0.5
    """Groupings with this ARI do not really differ."""
    prototype_rows: int = 3
    """The fewest rows that a prototype averages."""
    most_prototypes: int = 4096
    voters: int = 8


RECIPE = Constants()
