"""`rbsmf compare`, its statistics and its tables."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from study_cases import HEIGHTS, KINDS, THRESHOLD_MODEL, accuracy, read_csv, write_own_files

from rbsmf_jax import cli
from rbsmf_jax.study import comparison, config, leaderboard
from rbsmf_jax.study.significance import rank_table
from rbsmf_jax.study.typeset import Entry, Table


def test_own_files_and_models_from_both_starts(drawn):
    def even_sizes(x, partitions):
        return np.array([-abs(partition.mean() - 0.5) for partition in partitions])

    write_own_files()
    Path("other.csv").write_text(
        Path("mine.csv").read_text().replace("kind", "sort").replace("short", "tall", 4)
    )
    keeps_its_start = "problem.start_labels(key) + 0 * (problem.x[:, 0] > params.cut)"
    Path("lazy.py").write_text(
        THRESHOLD_MODEL.replace("(problem.x[:, 0] > params.cut)", f"({keeps_its_start})")
    )
    fields = [
        "data=mine.csv,other.csv",
        "labels=kind,sort",
        "methods=lazy.py,mine.py",
        "grid.cut=0.2,0.5,0.7",
    ]
    fields += ["start=spectral,kmeans", "seeds=2"]
    fields = config.resolve(leaderboard.preset(), None, [f"--config.{field}" for field in fields])
    leaderboard.run(fields, Path("run"), even_sizes)

    alone, lazy, mine = read_csv("run/acc.csv")
    assert (mine["method"], float(mine["mine.csv"]), float(mine["other.csv"])) == ("mine (tuned)", 1, 0.9)
    assert float(mine["mean"]) == 0.95 and read_csv("run/ranks.csv")[-1]["mean rank"] == "1.0"
    assert float(read_csv("run/judged.csv")[-1]["mine.csv"]) == pytest.approx(accuracy(KINDS, HEIGHTS > 0.5))
    assert alone["method"] == "start alone"
    assert lazy["mine.csv"] == alone["mine.csv"], "a model with no graph gets the same start"
    assert [row["method"] for row in read_csv("run/acc_from_kmeans.csv")] == ["lazy (tuned)", "mine (tuned)"]
    assert read_csv("run/objectives.csv")[-1]["mine.csv"] == "+0.0%; 0%"
    assert [plot.get_xlabel() for plot in drawn["acc"].axes] == ["ACC, mean ± sd"] * 2


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config.data=mine.csv", "mine.csv has no true classes"),
        ("--config.methods=kmeans,gnfm", "Did you mean gnmf?"),
        ("--config.methods=kmeans,rbsmf_jax.models.kmeans", "Two of the methods are called kmeans"),
        ("--config.grid.cut=1,2", "None of the methods has a parameter named 'cut'"),
        ("--config.start=random", "no start 'random'"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(argument, message, capsys):
    write_own_files()
    assert cli.main(["compare", argument]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not Path("runs").exists()


def test_ranks_and_tests():
    noise = np.random.default_rng(0).uniform(0, 0.01, (3, 8))
    scores = {"worst": 0.5 + noise[0], "equal": 0.7 + noise[2], "mine": 0.7 + noise[2]}
    table = rank_table("ranks", "Title", scores, "data sets")
    worst, equal, mine = table.records()
    assert [row["mean rank"] for row in (worst, equal, mine)] == [3, 1.5, 1.5]
    assert (worst["wins–ties–losses"], equal["wins–ties–losses"]) == ("0–0–8", "0–8–0")
    assert (worst["Wilcoxon p"], worst["Holm p"], equal["Holm p"]) == (2 / 2**8, 4 / 2**8, 1)
    assert f"p = {stats.friedmanchisquare(*scores.values()).pvalue:.2g}." in table.caption
    assert "Friedman" not in rank_table("ranks", "All tied", dict.fromkeys("abc", (1, 1)), "sets").caption


def test_a_table_marks_failures_and_escapes_latex():
    failed, best = comparison._stress([Entry(0.9, 0.1, failed=2), Entry(0.5, 0.0, 0.25)])
    table = Table("t", "100% of a_b", [{"data": "a&b", "x": failed, "y": best}], ".2f")
    assert "| a&b | 0.90 ± 0.10† | **0.50** ± 0.00 (0.25) |" in table.markdown()
    assert r"a\&b & 0.90 $\pm$ 0.10$\dagger$ & \textbf{0.50} $\pm$ 0.00 (0.25) \\" in table.latex()
    assert r"\caption{100\% of a\_b}" in table.latex()


def large_table(rows, columns, label):
    entries = {f"SET_{at}": Entry(at + 0.125, 0.5, bold=True) for at in range(columns)}
    return Table(
        f"t{rows}", "α, μ ± 5% <of> a_b", [{"method": f"{label}{at}"} | entries for at in range(rows)]
    )


def test_a_wide_and_long_table_is_split_and_loses_no_entry():
    latex = large_table(50, 9, "method ").latex()
    assert max(map(len, re.findall(r"begin\{tabular\}\{(\w+)\}", latex))) <= 5
    assert [latex.count(f"{at}.125") for at in range(9)] == [50] * 9
    assert latex.count(r"\caption") == 1 < latex.count(r"\begin{table}")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_fits_an_article_page():
    tables = [
        large_table(11, 8, "RMNMF (tuned) "),
        large_table(60, 5, "[λ|"),
        large_table(20, 4, "a/long_path/" * 5),
    ]
    body = "\\clearpage\n".join(table.latex() for table in tables)
    Path("paper.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\\end{{document}}",
        "utf-8",
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0 and not re.search(b"Overfull|too large", done.stdout), done.stdout.decode(
        "latin-1"
    )
