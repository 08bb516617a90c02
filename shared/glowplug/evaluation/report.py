"""One self-contained HTML page of results."""

from html import escape

from glowplug.evaluation.chart import learning_curves, line_chart
from glowplug.evaluation.next_results import NextResults
from glowplug.evaluation.results import Results
from glowplug.evaluation.tables import TextTable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #f6f6f4; margin: 0 }
main { max-width: 860px; margin: auto; padding: 24px 16px }
h1 { margin: 0; font-size: 26px }
p { color: #555; overflow-wrap: anywhere }
section { background: #fff; border-radius: 8px; margin: 16px 0; padding: 12px; overflow-x: auto }
svg { display: block; min-width: 560px }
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
        charts, terms = (
            [line_chart(results.curves, "Hit rate by the length of the list")],
            _NEXT_TERMS,
        )
    else:
        titles, terms = {"hits": "Mean hits so far", "ndcg": "Mean NDCG so far"}, _TERMS
        charts = [learning_curves(results, metric, title) for metric, title in titles.items()]
    sections = [*charts, *map(_table, tables)]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Glowplug evaluation</title><style>{_STYLE}</style>",
            f"<main><h1>Glowplug evaluation</h1><p>{escape(description)}</p>",
            *(f"<section>{section}</section>" for section in sections),
            f"<p>{terms}</p></main></html>\n",
        ]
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
