"""The figures of metrics.json as text: for the terminal, a spreadsheet and a paper."""

import csv
import io
import re
from collections.abc import Iterator

import numpy as np

from svbrdf.evaluation.summaries import BY_MEDIAN, better_sign, verdict
from svbrdf.report import figures
from svbrdf.report.figures import Metrics, Row, digits

_TERMINAL_COLUMNS = 5
_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    # In braces, these can neither be an argument of the line break before them nor join a ligature.
    **{plain: f"{{{plain}}}" for plain in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
}
_LATEX_UNITS = {"degrees": r" ($^\circ$)", "psnr": " (dB)"}
_LATEX_ARROWS = {-1: r" $\downarrow$", 0: "", 1: r" $\uparrow$"}


def terminal_summary(metrics: Metrics) -> str:
    rows, keys = figures.table(metrics), figures.chosen_keys(metrics)
    lines = [
        f"Means on {figures.tested(metrics)} (and ratios to the flat baseline), from {figures.photos_source(metrics)}"
    ]
    for start in range(0, len(keys), _TERMINAL_COLUMNS):
        some = keys[start : start + _TERMINAL_COLUMNS]
        cells = [["", "photos", *some]]
        cells += [[_one_line(row.method), row.count, *(_terminal_cell(row, key) for key in some)] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)]
    notes = [note for row in rows if not row.is_baseline for note in _terminal_notes(metrics, row)]
    if any(key in row.carried for row in rows for key in keys):
        notes.append("* A few materials carry this mean or its ratio. The report names them.")
    return "\n".join([*lines, "", *notes, *figures.hints(metrics)])


def results_csv(metrics: Metrics) -> str:
    """One row a method, number of photos and material. The flat baseline's figures are further columns."""
    rows = figures.table(metrics)
    every, text = figures.keys(rows), io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    text.write(",".join(["method", "photos", "material", "kind", *every, *(f"flat_{key}" for key in every)]) + "\n")
    for row in (row for method in metrics["methods"] for row in rows if row.method == method and row.block["mean"]):
        for name, material in metrics["materials"].items():
            values = [block["materials"][name].get(key) for block in (row.block, row.flat) for key in every]
            names = _spreadsheet_text(row.method), int(row.count), _spreadsheet_text(name)
            writer.writerow([*names, material.get("kind"), *values])
    return text.getvalue()


def latex_table(metrics: Metrics) -> str:
    """A tabular with a row a method, to put in a table of one's own."""
    rows = figures.table(metrics)
    facts = [metrics["methods"].get(row.method, {}) for row in rows]
    columns: dict[str, list[str | None]] = {"Photos": [row.count for row in rows]}
    for key in figures.chosen_keys(metrics):
        label = figures.LABELS[key] + _LATEX_UNITS.get(key.rpartition("_")[2], "") + _LATEX_ARROWS[better_sign(key)]
        columns[label + " (median)" * (key in BY_MEDIAN)] = [_latex_cell(metrics, row, key) for row in rows]
    seconds = [method.get("seconds", {}).get(row.count) for method, row in zip(facts, rows, strict=True)]
    columns["Parameters (M)"] = [m.get("parameters") and _three_digits(m["parameters"] / 1e6) for m in facts]
    columns["Time (s)"] = [each and _three_digits(each) for each in seconds]
    columns["Runs"] = [str(len(method["runs"])) if "runs" in method else None for method in facts]
    columns = {title: cells for title, cells in columns.items() if any(cells)}

    about = f"Means on {figures.tested(metrics)}, from {figures.photos_source(metrics)}, with 95% confidence intervals."
    comments = about, *figures.hints(metrics), *figures.cautions(metrics), *figures.provenance(metrics)
    lines = [f"% {_one_line(comment)}" for comment in (*comments, r"Needs \usepackage{booktabs}.")]
    lines += [rf"\begin{{tabular}}{{l{'c' * len(columns)}}}", r"\toprule", " & ".join(["", *columns]) + r" \\"]
    for index, row in enumerate(rows):
        lines += [r"\midrule"] * (index == 0 or row.count != rows[index - 1].count)
        lines.append(
            " & ".join([_latex_text(row.method), *(cells[index] or "--" for cells in columns.values())]) + r" \\"
        )
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _terminal_cell(row: Row, key: str) -> str:
    if key not in row.block["mean"]:
        return "-"
    beside = "" if (share := row.share(key)) is None else f" ({share:.2f}x)"
    return f"{row.block['mean'][key]:.4f}{beside}{'*' * (key in row.carried)}"


def _terminal_notes(metrics: Metrics, row: Row) -> Iterator[str]:
    """How it differs from the first method, and what its main error hides."""
    error, first, photos = figures.lead(row), next(iter(metrics["methods"])), figures.photos_label(row.count)
    for key, paired in metrics["methods"][row.method]["differences"].get(row.count, {}).get(first, {}).items():
        if key in (error, "detail_correlation") and row.method != first:
            reach = "" if paired["interval"] is None else f" {_bracketed(key, paired['interval'], '+')}"
            yield (
                f"{row.method} minus {first}, {photos}, {key}: {digits(key, paired['mean'], '+')}{reach},"
                f" better on {paired['wins']} and worse on {paired['losses']}. Overall: {verdict(key, paired)}"
            )
    if worse := figures.worse_than_flat(row):
        yield f"Over 10% worse than the flat baseline from {photos}, for {row.method}: {', '.join(worse)}"
    if error in row.block.get("runs", ()):
        yield figures.run_means(row, error)
    if error in row.carried:
        yield f"Warning: {figures.carried_warning(row, error)}"


def _latex_cell(metrics: Metrics, row: Row, key: str) -> str | None:
    if key not in row.block["mean"]:
        return None
    mean, reach = digits(key, row.block["mean"][key]), row.block["interval"][key]
    cell = rf"$\mathbf{{{mean}}}$" if figures.leads(metrics, row, key) else f"${mean}$"
    return cell if reach is None else rf"{cell} {{\scriptsize ${_bracketed(key, reach)}$}}"


def _three_digits(value: float) -> str:
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _bracketed(key: str, interval: list[float], sign: str = "") -> str:
    return f"[{digits(key, interval[0], sign)}, {digits(key, interval[1], sign)}]"


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", " ", text)


def _latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", _one_line(text).translate(str.maketrans(_LATEX)))


def _spreadsheet_text(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula, even in quotes, unless an apostrophe comes first."""
    return f"'{text}" if re.match(r"\s*[-=+@＝＋－＠]|[\t\r\n]", text) else text
