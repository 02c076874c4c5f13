import csv
import io
import shutil
import subprocess

import pytest

from svbrdf.evaluation.summaries import carried_means, describe, differences
from svbrdf.report.evaluation import index_page
from svbrdf.report.tables import latex_table, results_csv, terminal_summary

METHODS = ['=HYPERLINK("x")', "a_b & 100% {$#~^} \\input{x} <|> --\n[é]"]
MATERIALS = ["+1", "-2", "@sum", " =1", 'a,"b"\nc']


@pytest.fixture(scope="module")
def metrics():
    def table(values):
        return {name: {"relight_rmse": v, "relight_psnr": 30 - v} for name, v in zip(MATERIALS, values, strict=True)}

    flat, tables = table([0.2] * 5), [table([0.1, 0.1, 0.1, 0.1, 0.9]), table([0.1] * 5)]
    methods = {
        name: {
            "photos": {"1": describe(own, {})},
            "differences": {"1": {METHODS[0]: differences(own, tables[0])}},
            "carried": {"1": carried_means(own, flat)},
        }
        for name, own in zip(METHODS, tables, strict=True)
    }
    return {
        "software": {},
        "settings": {
            "photos": [1],
            "size": 8,
            "scene": None,
            "light": "flash",
            "intensity": None,
            "direction": "unknown",
        },
        "photos": methods[METHODS[0]]["photos"],
        "baseline": describe(flat, {}),
        "methods": methods,
        "materials": {name: {"feed": "render", "kind": "dielectric"} for name in MATERIALS},
    }


def test_no_name_is_a_formula_in_the_csv(metrics):
    rows = list(csv.DictReader(io.StringIO(results_csv(metrics))))
    assert [row["material"] for row in rows] == 2 * ["'+1", "'-2", "'@sum", "' =1", 'a,"b"\nc']
    assert [row["method"] for row in rows[::5]] == [f"'{METHODS[0]}", METHODS[1]]


def test_no_name_is_markup_in_latex_and_the_best_is_bold(metrics):
    lines = latex_table(metrics).splitlines()
    rows = lines[lines.index(r"\midrule") + 1 : lines.index(r"\bottomrule")]
    assert rows[2].startswith(
        r"a\_b \& 100\% \{\$\#\textasciitilde{}\textasciicircum{}\} \textbackslash{}input\{x\}"
        r" \textless{}\textbar{}\textgreater{} -{}- {[}é{]} & 1 & "
    )
    assert [row.count("mathbf") for row in rows] == [0, 0, 2]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_latex_sets_the_table(metrics, tmp_path):
    document = (
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{latex_table(metrics)}\end{{document}}"
    )
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    result = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout


def test_the_terminal_warns_of_a_mean_that_one_material_carries(metrics):
    summary = terminal_summary(metrics)
    assert summary.count("Warning") == 1 and "0.2600 (1.30 of flat), but 0.1000 (0.50 of flat) without a," in summary


def real_metrics(names, **facts):
    """Only the last method has a highlight pattern, and only on three of the four captures."""

    def table(error, patterns=()):
        shared = {"matched_rmse": error, "detail_correlation": 0.5, "unseen_rmse": 0.3}
        rows = {name: dict(shared) for name in "abcd"}
        for name, pattern in zip("bcd", patterns, strict=False):
            rows[name]["highlight_pattern"] = pattern
        return rows

    tables = {"flat baseline": table(0.1), **{name: table(0.05) for name in names}, names[-1]: table(0.2, [1, 2, 9])}
    flat = describe(tables["flat baseline"], {})
    methods = {
        name: {
            "predictions": "maps",
            "photos": {"1": describe(tables[name], {}) | {"baseline": flat}},
            "differences": {"1": {other: differences(tables[name], tables[other]) for other in tables}},
            "carried": {"1": {}},
        }
        for name in names
    }
    return {
        "software": {},
        "settings": {
            "photos": [1],
            "size": 8,
            "data": ["real"],
            "scene": None,
            "light": "flash",
            "intensity": None,
            "direction": "unknown",
        },
        "photos": methods[names[0]]["photos"],
        "baseline": flat,
        "methods": methods,
        "materials": {n: {"feed": "capture", "size": [8, 8], "photos": 3, "reference": False} | facts for n in "abcd"},
        "problems": [],
    }


@pytest.mark.parametrize("names", [["ours"], ["theirs", "ours"]])
def test_a_figure_that_only_some_have_is_shown_where_it_exists(names):
    metrics = real_metrics(names)
    summary = terminal_summary(metrics)
    assert "for ours: a, b, c, d" in summary
    assert [line.split()[-1] for line in summary.splitlines()[3 : 4 + len(names)]] == ["-"] * len(names) + ["2.0000"]
    assert latex_table(metrics).count("& -- \\\\") == len(names) and "& $2.00$" in latex_table(metrics)
    rows = list(csv.DictReader(io.StringIO(results_csv(metrics))))
    assert [row["highlight_pattern"] for row in rows[-4:]] == ["", "1", "2", "9"]
    page = index_page(metrics)
    assert "Highlight pattern (median)" in page and ">9.00<" in page and "photo's flash" in page


def test_lamp_sets_are_called_that():
    metrics = real_metrics(["ours"], setup="lamp")
    for text in (terminal_summary(metrics), index_page(metrics)):
        assert "4 lamp sets" in text and "real photos under a moved lamp" in text and "flash" not in text
