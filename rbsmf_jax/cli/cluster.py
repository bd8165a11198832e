"""Groups the samples of a file, and writes each one's cluster, confidence and outlier score.

rbsmf cluster examples/wine.csv --k 3 --out labels.csv
rbsmf cluster examples/wine.csv --labels cultivar --report report.html
"""

import sys
import warnings
from argparse import Namespace

from rbsmf_jax.cli.options import Parser, path, whole
from rbsmf_jax.support.errors import InputError

RESAMPLES = 10


def add_options(parser: Parser) -> None:
    """The command's options."""
    add = parser.add_argument
    add("--k", "-k", type=whole(1), help="the number of clusters; by default it is chosen")
    parser.add_files()
    add("--report", metavar="HTML", type=path, help="write a page that explains the clusters")
    add("--profiles", metavar="PATH", type=path, help="write what sets each cluster apart: csv, tsv or xlsx")
    add("--save", metavar="NPZ", type=path, help="save the model for rbsmf predict")
    add(
        "--known",
        metavar="COLUMN",
        help="labels for some samples, blank for the rest; they name the clusters",
    )
    add("--batch", metavar="COLUMN", help="each sample's run or site, which the clusters must not follow")
    add("--stability", action="store_true", help=f"measure agreement over {RESAMPLES} resampled fits")
    add("--no-scale", action="store_true", help="keep the columns in the file's proportions")
    add("--seed", type=whole(0), default=0, help="the same seed gives the same result (default 0)")


def run(options: Namespace) -> None:
    """Runs the command. Each import waits until the cheaper checks before it have passed."""
    from rbsmf_jax.cli import files
    from rbsmf_jax.io.write import TABLE_SUFFIXES, check_output, write_table

    out = files.checked_output(options)
    others = (
        (options.report, (".html", ".htm")),
        (options.save, (".npz",)),
        (options.profiles, TABLE_SUFFIXES),
    )
    for target, suffixes in others:
        if target:
            check_output(target, inputs=[options.file], suffixes=suffixes)
    if options.profiles and options.profiles.resolve() == out.resolve():
        raise InputError(f"--out and --profiles would both be {out}. Give them different paths.")
    samples = files.read_samples(options, out, options.labels, options.known, options.batch)
    known = samples.columns.get(options.known)
    batch = samples.columns.get(options.batch)

    from rbsmf_jax.cli import summary
    from rbsmf_jax.estimators.rbsmf import RBSMF
    from rbsmf_jax.report import verdict, wording

    lengthy = options.stability or len(samples.ids) >= 2000 or samples.x.size >= 10**6
    model = RBSMF(
        options.k or "auto",
        scale=not options.no_scale,
        n_resamples=RESAMPLES * options.stability,
        random_state=options.seed,
        verbose=lengthy,
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the cautions below say the same
        model.fit(samples.x, partial_labels=known, batch=batch)
    files.note_source(model, samples, options.batch)

    measures = {"confidence": model.confidence_, "outlier_score": model.outlier_scores_}
    if model.sample_stability_ is not None:
        measures["stability"] = model.sample_stability_
    files.write_results(options.file, out, samples, model, model.labels_, measures, batch, fitted=True)
    if options.save:
        model.save(options.save)
    profiles = wording.with_file_names(model.describe(samples.x), samples)
    if options.profiles:
        write_table(files.profiles_table(profiles), options.profiles)

    scores = []
    if options.labels is not None:
        scores.append(summary.scores(options.labels, samples.columns[options.labels], model.labels_, known))
    if model.choice_:
        print(f"\n{summary.evidence(model)}")
    print(f"\n{summary.clusters(model, profiles, samples)}\n")
    explanation = verdict.explanation(model, samples)
    written = [f"Wrote {target}" for target in (out, options.profiles, options.save) if target]
    print(*verdict.cautions(model), *explanation, *scores, *written, sep="\n", flush=True)
    if options.report:
        if lengthy:
            print("drawing the report", file=sys.stderr, flush=True)
        try:
            from rbsmf_jax.report.page import write_report

            write_report(
                options.report, model, samples, profiles, options.file.resolve().name, scores + explanation
            )
        except Exception as error:
            raise OSError(f"The results are in {out}, but the report failed: {error!r}") from error
        print(f"Wrote {options.report}")
