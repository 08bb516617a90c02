"""Glowplug's dashboard. `python -m deploy.grafana.dashboard` writes it to dashboards/."""

from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import CustomVariable, Dashboard, QueryVariable, Row
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model

from deploy.grafana.panels import PROMETHEUS, by_policy, by_turn, figures, lines, shares
from glowplug_evaluator.coverage import SLOTS
from glowplug_evaluator.first_turns import CUTOFFS

FILE = Path(__file__).parent / "dashboards" / "glowplug.json"

Panels = list[Builder[model.Panel]]

SOURCE = 'source="$source"'
TOP = f'{SOURCE}, ideal="top"'
TRUE = 'source="replay", ideal="true"'


def total(metric: str, where: str = "", by: str = "") -> str:
    selector = f"glowplug_{metric}{{{where}}}" if where else f"glowplug_{metric}"
    return f"sum by ({by}) ({selector})"


def mean(summed: str, count: str, where: str = "", by: str = "") -> str:
    """Replicas' sums and counts add up, where their means would not."""
    return f"{total(summed, where, by)} / {total(count, where, by)}"


def ndcg(where: str, turns: int | str, by: str = "policy") -> str:
    return mean("ndcg_summed", "ndcg_users", f'{where}, turns="{turns}"', by)


def rate(counter: str, where: str = "", by: str = "") -> str:
    return f"sum by ({by}) (rate(glowplug_{counter}{{{where}}}[$__rate_interval]))"


def rise(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (increase(glowplug_{counter}[$__rate_interval]))"


def quality() -> Panels:
    about_ndcg = (
        "Over users who reached T turns within the window. The ideal is top reward on every "
        "turn, so this is lower than true NDCG."
    )
    reward = mean("recent_reward", "recent_impressions", SOURCE)
    newcomers = total("turn_users", f'{SOURCE}, turn="1"')
    return [
        figures("NDCG", about_ndcg, {f"@{t}": ndcg(TOP, t, by="") for t in CUTOFFS}, "none", 14),
        figures("Reward per item", "Within the window.", {"reward": reward}, "none", 5),
        figures("New users", "First served within the window.", {"users": newcomers}, "short", 5),
        lines("NDCG@$turns", about_ndcg, {"{{policy}}": ndcg(TOP, "$turns")}, "none", 12),
        by_turn(
            "Learning curve",
            "Mean reward at each of a user's first hundred turns, within the window.",
            mean("turn_reward", "turn_users", SOURCE, "policy, turn"),
            12,
        ),
    ]


def policies() -> Panels:
    users = total("experiment_users", by="policy")
    reward = mean("experiment_reward", "experiment_users", by="policy")
    square = mean("experiment_reward_squared", "experiment_users", by="policy")
    # From 30 users on, 1.96 + 2.5 / n is within 0.1% of Student's t.
    error = f"sqrt(clamp_min({square} - ({reward}) ^ 2, 0) / (({users} >= 30) - 1))"
    margin = f"(1.96 + 2.5 / {users}) * {error}"
    sketch = f"min by (policy, slot) (glowplug_coverage_sketch{{{SOURCE}}})"
    distinct = f"{SLOTS} * count by (policy) ({sketch} < 1) / sum by (policy) ({sketch})"
    pulls = total("arm_pulls", SOURCE, "policy, arm")
    return [
        by_policy(
            "Experiment: reward per assigned user",
            "Live users, since the experiment began, with a 95% interval from 30 users on. "
            "Requests that name a policy are left out.",
            {
                "users": users,
                "reward": reward,
                "low": f"{reward} - {margin}",
                "high": f"{reward} + {margin}",
            },
            12,
        ),
        by_policy(
            "Replays: true NDCG",
            "Against each replayed user's own best list, as in `glowplug evaluate`.",
            {f"@{turns}": ndcg(TRUE, turns) for turns in CUTOFFS},
            12,
        ),
        lines(
            "Reward per item shown",
            "Within the window.",
            {"{{policy}}": mean("recent_reward", "recent_impressions", SOURCE, "policy")},
            "none",
            8,
        ),
        shares(
            "Arm shares",
            "For policies that have arms, the share of items that each arm chose.",
            {"{{policy}} {{arm}}": f"{pulls} / on (policy) group_left sum by (policy) ({pulls})"},
            8,
        ),
        lines(
            "Coverage",
            "Distinct items chosen within the window, with a standard error of 6%.",
            {"{{policy}}": distinct},
            "short",
            8,
        ),
    ]


def pipeline() -> Panels:
    buckets = rate("http_request_duration_seconds_bucket", 'handler="recommend"', "le")
    unmatched = total("recent_feedback", f'{SOURCE}, matched="false"')
    return [
        figures(
            "Replicas up",
            "Those that Prometheus can scrape.",
            {"{{service}}": 'sum by (service) (up{job="glowplug"})'},
            "none",
            14,
        ),
        figures(
            "Unmatched feedback",
            "The share, within the window, that is about items never shown to that user.",
            {"unmatched": f"({unmatched} or vector(0)) / {total('recent_feedback', SOURCE)}"},
            "percentunit",
            5,
        ),
        figures(
            "Records lost to retention",
            "Kafka deleted these before they were read. Anything but 0 is a fault.",
            {"lost": total("expired_records_total")},
            "short",
            5,
        ),
        lines(
            "Request latency",
            "The time to answer POST /v1/recommendations.",
            {f"p{p}": f"histogram_quantile({p / 100}, {buckets})" for p in (50, 95, 99)},
            "s",
            8,
        ),
        lines(
            "Fallback rate",
            "The share of lists for which the worker missed the deadline.",
            {"fallbacks": f"{rate('fallbacks_total')} / {rate('recommendations_total')}"},
            "percentunit",
            8,
        ),
        lines(
            "Consumer lag",
            "Records not yet applied: events by the workers, outcomes by the evaluator.",
            {"{{topic}}": total("consumer_lag_records", by="topic")},
            "short",
            8,
        ),
        lines(
            "HTTP calls",
            "By status code.",
            {"{{code}}": rate("http_responses_total", by="code")},
            "reqps",
            8,
        ),
        lines(
            "Events",
            "Forwarded events came on another partition than their user's.",
            {"read": rate("events_total"), "forwarded": rate("forwarded_events_total")},
            "ops",
            8,
        ),
        lines(
            "Dead letters",
            "Refused records. `glowplug dead-letters` says why.",
            {"refused": rise("dead_letters_total")},
            "short",
            8,
        ),
        lines(
            "Signals' lag",
            "How old other users' events are when a worker hears of them.",
            {"lag": "max(glowplug_signals_lag_seconds)"},
            "s",
            24,
        ),
    ]


def placements() -> Panels:
    about, arms = "Of live lists, in the last day.", "experiment, arm"
    arm = "{{experiment}}: {{arm}}"
    clicks = mean("placement_clicks", "placement_impressions", by="placement")
    return [
        lines(
            "Lists by placement",
            about,
            {"{{placement}}": total("placement_lists", by="placement")},
            "short",
            8,
        ),
        lines("Click rate by placement", about, {"{{placement}}": clicks}, "percentunit", 8),
        lines(
            "Revenue by placement",
            about,
            {"{{placement}}": total("placement_revenue", by="placement")},
            "short",
            8,
        ),
        lines(
            "Experiments: goal per user",
            "The console has the intervals and the verdict.",
            {arm: mean("arm_goal", "arm_users", by=arms)},
            "short",
            12,
        ),
        lines("Experiments: users", "By arm.", {arm: total("arm_users", by=arms)}, "short", 12),
    ]


def freshness() -> Panels:
    trained = "glowplug_model_trained_timestamp_seconds"
    waiting = "time() - min(glowplug_untrained_since_timestamp_seconds > 0) or vector(0)"
    return [
        figures(
            "Model version",
            "The oldest that any replica serves.",
            {"version": "min(glowplug_model_version)"},
            "none",
            6,
        ),
        figures(
            "Model age",
            "An idle system does not retrain, so age alone is no fault.",
            {"age": f"time() - min({trained} > 0)"},
            "s",
            6,
        ),
        figures(
            "Last training took",
            "From reading the archive to announcing the model.",
            {"took": "max(glowplug_training_duration_seconds)"},
            "s",
            6,
        ),
        figures(
            "Trainers at work",
            "One model-refresh replica leads, and any others stand by.",
            {"leaders": total("model_refresh_leader")},
            "none",
            6,
        ),
        lines(
            "Feedback waiting for a model",
            "The age of the oldest fact that no model has seen.",
            {"waiting": waiting},
            "s",
            12,
        ),
        lines(
            "Training runs",
            "Rejected models tested worse. Held ones wait for a rollback to be lifted.",
            {
                "{{result}}": rise("trainings_total", "result"),
                "would not load": rise("model_load_failures_total"),
            },
            "short",
            12,
        ),
    ]


def as_json() -> str:
    source = (
        QueryVariable("source")
        .label("Users")
        .datasource(PROMETHEUS)
        .query("label_values(glowplug_users, source)")
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )
    turns = (
        CustomVariable("turns")
        .label("Turns")
        .values(",".join(map(str, CUTOFFS)))
        .current(model.VariableOption(text="10", value="10"))
    )
    dashboard = (
        Dashboard("Glowplug")
        .uid("glowplug")
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .variables([source, turns])
    )
    for question, panels in {
        "Are new users getting good lists?": quality(),
        "Which policy is winning?": policies(),
        "What do the placements earn?": placements(),
        "Is the pipeline healthy?": pipeline(),
        "Is the model fresh?": freshness(),
    }.items():
        dashboard.with_row(Row(question))
        for panel in panels:
            dashboard.with_panel(panel)
    built = dashboard.build()
    for number, placed in enumerate(built.panels or (), start=1):
        placed.id_val = number
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"


if __name__ == "__main__":
    FILE.write_text(as_json())
