"""The few kinds of panel that the dashboard is made of."""

from collections.abc import Mapping
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, prometheus, stat, table, timeseries, trend
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    BigValueTextMode,
    DataSourceRef,
    StackingMode,
    TooltipDisplayMode,
)
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, FieldColorModeId
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

PROMETHEUS = DataSourceRef(type_val="prometheus", uid="prometheus")

Queries = Mapping[str, str]  # PromQL, by the legend or column that it fills.


def figures(title: str, about: str, queries: Queries, unit: str, width: int) -> stat.Panel:
    """Large numbers, as they are now."""
    text_mode = BigValueTextMode.AUTO if len(queries) == 1 else BigValueTextMode.VALUE_AND_NAME
    return (
        _filled(stat.Panel(), title, about, [query.instant() for query in _targets(queries)])
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(text_mode)
        .color_mode(BigValueColorMode.NONE)
        .graph_mode(BigValueGraphMode.NONE)
        .unit(unit)
        .span(width)
        .height(4)
    )


def lines(title: str, about: str, queries: Queries, unit: str, width: int) -> timeseries.Panel:
    panel = _filled(timeseries.Panel(), title, about, [q.range() for q in _targets(queries)])
    return _charted(panel).unit(unit).span(width)


def shares(title: str, about: str, queries: Queries, width: int) -> timeseries.Panel:
    """Stacks of shares. Each policy has a hundred per cent to give."""
    stacked = common.StackingConfig().mode(StackingMode.NORMAL)
    return lines(title, about, queries, "percentunit", width).stacking(stacked).fill_opacity(60)


def by_policy(title: str, about: str, columns: Queries, width: int) -> table.Panel:
    names = {f"Value #{ref}": name for ref, name in zip(ascii_uppercase, columns, strict=False)}
    layout = {"excludeByName": {"Time": True}, "renameByName": names}
    return (
        _filled(table.Panel(), title, about, _as_tables(columns))
        .with_transformation(DataTransformerConfig("merge", options={}))
        .with_transformation(DataTransformerConfig("organize", options=layout))
        .span(width)
        .height(8)
    )


def by_turn(title: str, about: str, query: str, width: int) -> trend.Panel:
    """One line for each policy, with the turn across."""
    turn = "turn\\policy"  # What Grafana calls the first column of the matrix.
    matrix = {"rowField": "turn", "columnField": "policy", "valueField": "Value"}
    steps = {
        "groupingToMatrix": matrix | {"emptyValue": "null"},
        "convertFieldType": {"conversions": [{"targetField": turn, "destinationType": "number"}]},
        "sortBy": {"sort": [{"field": turn}]},
    }
    return (
        _charted(_filled(trend.Panel(), title, about, _as_tables({"{{policy}}": query})))
        .transformations([DataTransformerConfig(name, options=how) for name, how in steps.items()])
        .x_field(turn)
        .span(width)
    )


def _targets(queries: Queries) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().ref_id(ref).expr(query).legend_format(legend)
        for ref, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
    ]


def _as_tables(queries: Queries) -> list[prometheus.Dataquery]:
    return [query.instant().format(PromQueryFormat.TABLE) for query in _targets(queries)]


def _filled[Panel: (stat.Panel, table.Panel, timeseries.Panel, trend.Panel)](
    panel: Panel, title: str, about: str, targets: list[prometheus.Dataquery]
) -> Panel:
    return panel.title(title).description(about).datasource(PROMETHEUS).targets([*targets])


def _charted[Chart: (timeseries.Panel, trend.Panel)](panel: Chart) -> Chart:
    return (
        panel.legend(common.VizLegendOptions().show_legend(True))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI))
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .line_width(2)
        .axis_soft_min(0)
        .height(8)
    )
