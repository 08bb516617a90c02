"""The table of facts that models are trained on: one row for each user and item."""

import polars as pl

from glowplug.contracts.reactions import STRENGTH, Scale

FACT_SCHEMA = pl.Schema(
    {
        "user_id": pl.String,
        "item_id": pl.String,
        "reaction": pl.UInt8,
        "reward": pl.Float32,
        "time": pl.Float64,  # Epoch seconds, or 0 where it is not known.
        # An imported history is whole, so what it leaves out says something. A live one is not.
        "imported": pl.Boolean,
    }
)


def standing(facts: pl.DataFrame) -> pl.DataFrame:
    """Keeps, in order, the row that stands for each pair: strongest, then latest, then last."""
    strength = pl.col("reaction").replace_strict(dict(enumerate(STRENGTH)), return_dtype=pl.UInt8)
    return (
        facts.with_row_index("_row")
        .sort(strength, "time", "_row")
        .unique(["user_id", "item_id"], keep="last")
        .sort("_row")
        .drop("_row")
    )


def imported_facts(feedback: pl.DataFrame, scale: Scale) -> pl.DataFrame:
    """The facts that importing these rows of `FEEDBACK_SCHEMA` would leave."""
    judged = pl.DataFrame(
        [(*row, *scale.judge(*row)) for row in feedback.select("type", "value").unique().rows()],
        schema={"type": pl.String, "value": pl.Float64, "reaction": pl.UInt8, "reward": pl.Float32},
        orient="row",
    )
    facts = feedback.join(judged, on=["type", "value"], nulls_equal=True, maintain_order="left")
    facts = facts.with_columns(pl.col("time").fill_null(0.0), imported=True)
    return standing(facts.select(FACT_SCHEMA.names()))
