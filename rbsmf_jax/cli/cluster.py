"""Groups the samples of a file, and writes each one's cluster, confidence and outlier score.

rbsmf cluster examples/wine.csv --k 3 --out labels.csv
rbsmf cluster examples/wine.csv --labels cultivar --report report.html
"""

import sys
import warnings
from argparse import Namespace

from rbsmf_jax.cli.options import Parser, path, whole

RESAMPLES = 10


def add_options(parser: Parser) -> None:
    """The command's options."""
    add = parser.add_argument
    add("--k", "-k", type=whole(1), help="the number of clusters; by default it is chosen")
    parser.add_files()
    add("--report", metavar="HTML", type=path, help="write a page that explains the clusters")
    add("--save", metavar="NPZ", type=path, help="save the model for rbsmf predict")
    add(
        "--known",
        metavar="COLUMN",
        help="labels for some samples, blank for the rest; they name the clusters",
    )
    add("--stability", action="store_true", help=f"measure agreement over {RESAMPLES} resampled fits")
    add("--no-scale", action="store_true", help="keep the columns in the file's proportions")
    add("--seed", type=whole(0), default=0, help="the same seed gives the same result (default 0)")


def run(options: Namespace) -> None:
    """Runs the command. Each import waits until the cheaper checks before it have passed."""
    from rbsmf_jax.cli import files
    from rbsmf_jax.io.write import check_output

    out = files.checked_output(options)
    for target, suffixes in (options.report, (".html", ".htm")), (options.save, (".npz",)):
        if target:
            check_output(target, inputs=[options.file], suffixes=suffixes)
    samples = files.read_samples(options, out, options.labels, options.known)
    known = samples.columns.get(options.known)

    from rbsmf_jax.cli import summary
    from rbsmf_jax.estimators.rbsmf import RBSMF
    from rbsmf_jax.report import verdict
    from rbsmf_jax.support import settings

    settings.keep_compiled_code()
    lengthy = options.stability or len(samples.ids) >= 2000 or samples.x.size >= 10**6
    model = RBSMF(
        options.k or "auto",
        scale=not options.no_scale,
        n_resamples=RESAMPLES * options.stability,
        random_state=options.seed,
        verbose=lengthy,
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the cautions below say the same
        model.fit(samples.x, partial_labels=known)

    measures = {"confidence": model.confidence_, "outlier_score": model.outlier_scores_}
    if model.sample_stability_ is not None:
        measures["stability"] = model.sample_stability_
    files.write_results(options.file, out, samples, model, model.labels_, measures, fitted=True)
    if options.save:
        files.save_model(options.save, model, samples)

    scores = []
    if options.labels is not None:
        scores.append(summary.scores(options.labels, samples.columns[options.labels], model.labels_, known))
    if model.choice_:
        print(f"\n{summary.evidence(model)}")
    sizes = summary.sizes(model.cluster_names_, model.labels_, model.confidence_, model.cluster_stability_)
    print(f"\n{sizes}\n")
    print(*verdict.cautions(model), *verdict.explanation(model, samples), sep="\n")
    print(*scores, *(f"Wrote {target}" for target in (out, options.save) if target), sep="\n", flush=True)
    if options.report:
        if lengthy:
            print("drawing the report", file=sys.stderr, flush=True)
        try:
            from rbsmf_jax.report.page import write_report

            write_report(options.report, model, samples, options.file.resolve().name, scores)
        except Exception as error:
            raise OSError(f"The results are in {out}, but the report failed: {error!r}") from error
        print(f"Wrote {options.report}")
