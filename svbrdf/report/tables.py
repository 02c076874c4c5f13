"""The figures of metrics.json as text: for the terminal, a spreadsheet and a paper."""

import csv
import io
import re

import numpy as np

from svbrdf.evaluation.summaries import BY_MEDIAN, better_sign, verdict
from svbrdf.report.figures import (
    LABELS,
    Column,
    Metrics,
    carried_warning,
    cautions,
    columns,
    digits,
    hints,
    is_best,
    keys,
    lead,
    photos_label,
    photos_source,
    provenance,
    run_means,
    summaries,
    tested,
    worse_than_flat,
)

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
    lines = [f"Means on {tested(metrics)} (and ratios to the flat baseline), from {photos_source(metrics)}"]
    for count, titled in summaries(metrics):
        flat, *methods = titled.values()
        rows = [["" if count is None else photos_label(count), *map(_one_line, titled)]]
        for key in keys(titled.values()):
            rows.append([key, _terminal_cell(flat, key).rstrip(), *(_terminal_cell(column, key) for column in methods)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += [""] * (len(lines) > 1)
        lines += ["  ".join([r[0].ljust(widths[0]), *map(str.rjust, r[1:], widths[1:])]).rstrip() for r in rows]

        error = lead(flat)
        for column in methods[1:] if count is not None else ():
            for key, paired in metrics["methods"][column.method]["differences"][count][methods[0].method].items():
                if key not in (error, "detail_correlation"):
                    continue
                reach = "" if paired["interval"] is None else f" {_bracketed(key, paired['interval'], '+')}"
                lines.append(
                    f"{column.method} minus {methods[0].method}, {key}: {digits(key, paired['mean'], '+')}{reach},"
                    f" better on {paired['wins']} and worse on {paired['losses']}. Overall: {verdict(key, paired)}"
                )
        for column in methods:
            if "unseen_rmse" in column.block["mean"]:
                worse = ", ".join(worse_than_flat(column)) or "none"
                lines.append(f"Over 10% worse than the flat baseline, for {column.method}: {worse}")
            if error in column.block.get("runs", ()):
                lines.append(run_means(column, error))
            if error in column.carried:
                lines.append(f"Warning: {carried_warning(column, error)}")
    if any(carried for method in metrics["methods"].values() for carried in method["carried"].values()):
        lines.append("* A few materials carry this mean or its ratio. The report names them.")
    return "\n".join([*lines, *hints(metrics)])


def results_csv(metrics: Metrics) -> str:
    """One row a method, number of photos and material. The flat baseline's figures are further columns."""
    every = keys(column for count in metrics["photos"] for column in columns(metrics, count))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    text.write(",".join(["method", "photos", "material", "kind", *every, *(f"flat_{key}" for key in every)]) + "\n")
    for method in zip(*(columns(metrics, count)[1:] for count in metrics["photos"]), strict=True):
        for column in method:
            for name, material in metrics["materials"].items():
                figures = [block["materials"][name].get(key) for block in (column.block, column.flat) for key in every]
                names = _spreadsheet_text(column.method), int(column.count), _spreadsheet_text(name)
                writer.writerow([*names, material.get("kind"), *figures])
    return text.getvalue()


def latex_table(metrics: Metrics) -> str:
    """A tabular with a column a method, to put in a table of one's own."""
    names = [column.method for column in columns(metrics, next(iter(metrics["photos"])))]
    about = f"Means on {tested(metrics)}, from {photos_source(metrics)}, with 95% confidence intervals."
    lines = [
        *(
            f"% {_one_line(comment)}"
            for comment in (
                about,
                *hints(metrics),
                *cautions(metrics),
                *provenance(metrics),
                r"Needs \usepackage{booktabs}.",
            )
        ),
        rf"\begin{{tabular}}{{l{'c' * len(names)}}}",
        r"\toprule",
        " & ".join(["", *map(_latex_text, names)]) + r" \\",
    ]
    facts = [metrics["methods"].get(name, {}) for name in names]

    def row(label: str, cells: list[str | None]) -> list[str]:
        return [" & ".join([label, *(cell or "--" for cell in cells)]) + r" \\"] if any(cells) else []

    pools = any("runs" in method for method in facts)
    about_methods = [
        *row(
            "Parameters (M)",
            [f"${_three_digits(m['parameters'] / 1e6)}$" if "parameters" in m else None for m in facts],
        ),
        *row("Runs", [f"${len(m.get('runs', [m]))}$" if m and pools else None for m in facts]),
    ]
    lines += [r"\midrule", *about_methods] if about_methods else []
    for count in metrics["photos"]:
        some = columns(metrics, count)
        lines += [r"\midrule", rf"\multicolumn{{{len(names) + 1}}}{{l}}{{\emph{{{photos_label(count)}}}}} \\"]
        for key in keys(some):
            label = LABELS[key] + _LATEX_UNITS.get(key.rpartition("_")[2], "") + _LATEX_ARROWS[better_sign(key)]
            label += " (median)" * (key in BY_MEDIAN)
            means = [column.block["mean"][key] for column in some if key in column.block["mean"]]
            lines.append(" & ".join([label, *(_latex_cell(column, key, means) for column in some)]) + r" \\")
        lines += row("Time (s)", [f"${_three_digits(m['seconds'][count])}$" if "seconds" in m else None for m in facts])
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _terminal_cell(column: Column, key: str) -> str:
    if key not in column.block["mean"]:
        return "-" + " " * 9
    share = column.share(key)
    beside = " " * 7 if share is None else f"({share:.2f}x)"
    return f"{column.block['mean'][key]:.4f} {beside}{'*' if key in column.carried else ' '}"


def _latex_cell(column: Column, key: str, among: list[float]) -> str:
    if key not in column.block["mean"]:
        return "--"
    mean, reach = column.block["mean"][key], column.block["interval"][key]
    cell = rf"$\mathbf{{{digits(key, mean)}}}$" if is_best(key, mean, among) else f"${digits(key, mean)}$"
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
