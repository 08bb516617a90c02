"""One self-contained HTML page of results."""

from html import escape

from glowplug.contracts.arrays import Floats
from glowplug.evaluation.chart import NARROW, line_chart, mean_curves
from glowplug.evaluation.intervals import paired_interval
from glowplug.evaluation.next_results import NextResults
from glowplug.evaluation.results import Results
from glowplug.evaluation.tables import TextTable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #f6f6f4; margin: 0 }
main { max-width: 860px; margin: auto; padding: 24px 16px }
h1 { margin: 0; font-size: 26px }
p { color: #555; overflow-wrap: anywhere }
section { background: #fff; border-radius: 8px; margin: 16px 0; padding: 12px; overflow-x: auto }
svg { display: block }
.winner { color: inherit; font-size: 18px; font-weight: 600 }
.narrow { display: none }
@media (max-width: 600px) {
  .narrow { display: block } .wide { display: none }
  th, td { padding: 4px 3px; font-size: 12px }
}
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding: 4px 6px }
th, td { padding: 4px 6px; text-align: right; font-size: 14px }
th:first-child { text-align: left; white-space: nowrap }
thead th { color: #555; border-bottom: 1px solid #ccc }
tbody th { font-weight: 400 }
tbody tr:nth-child(even) { background: #f6f6f4 }
"""
_TERMS = (
    "Test users start with no history. Each item shown is one turn, and a hit is an item that the "
    "user liked. NDCG is measured against the user's own best items. A gain whose interval "
    "excludes zero is unlikely to be chance. Coverage is the share of the catalogue shown to "
    "anyone, and diversity is the mean distance between the categories of one user's items."
)
_NEXT_TERMS = (
    "A moment is one user's events with one timestamp: a click, or a basket. Just before it, each "
    "policy was asked for a list; in the basket protocol, by a new visitor who had a few of its "
    "items. The hit rate is the share of the items still unknown that the list "
    "held, out of as many as it could have. MRR is the mean of 1 over the rank of the first hit. "
    "A gain whose interval excludes zero is unlikely to be chance."
)


def html_report(results: Results | NextResults, tables: list[TextTable], description: str) -> str:
    if isinstance(results, NextResults):
        curves, terms = {"Hit rate by the length of the list": results.curves}, _NEXT_TERMS
        scores = {name: own[:, 0] for name, own in results.scores["all"].items()}
        measure = "hit rate"
    else:
        titles, terms = {"hits": "Mean hits so far", "ndcg": "Mean NDCG so far"}, _TERMS
        curves = {title: mean_curves(results, metric) for metric, title in titles.items()}
        scores = {name: own["hits"][:, -1] for name, own in results.per_user.items()}
        measure = "mean number of hits at the last turn"
    charts = [
        f'<div class="wide">{line_chart(lines, title)}</div>'
        f'<div class="narrow">{line_chart(lines, title, NARROW)}</div>'
        for title, lines in curves.items()
    ]
    sections = [*charts, *map(_table, tables)]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Glowplug evaluation</title><style>{_STYLE}</style>",
            f"<main><h1>Glowplug evaluation</h1><p>{escape(description)}</p>",
            f'<p class="winner">{escape(_winner(scores, measure))}</p>',
            *(f"<section>{section}</section>" for section in sections),
            f"<p>{terms}</p></main></html>\n",
        ]
    )


def _winner(scores: dict[str, Floats], measure: str) -> str:
    best, *others = sorted(scores, key=lambda name: -scores[name].mean())
    said = f"its {measure} is {scores[best].mean():#.3g}"
    if not others:
        return f"Only {best} was tested: {said}."
    is_clear = paired_interval(scores[best], scores[others[0]]).low > 0
    return (
        f"{best} {'wins' if is_clear else 'leads, though it may be by chance'}: {said}, "
        f"against {scores[others[0]].mean():#.3g} for {others[0]}."
    )


def _table(table: TextTable) -> str:
    header = "".join(f'<th scope="col">{escape(name)}</th>' for name in table.header)
    rows = "".join(
        f'<tr><th scope="row">{escape(name)}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for name, *cells in table.rows
    )
    return (
        f"<table><caption>{escape(table.title)}</caption>"
        f"<thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
    )
