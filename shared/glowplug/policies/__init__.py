"""Every policy, by the name that requests and settings use."""

from glowplug.policies import (
    baselines,
    clusters,
    content,
    default,
    embedding,
    factorisation,
    meta,
    wals,
)
from glowplug.policies.base import Policy

POLICIES: dict[str, type[Policy]] = {
    "default": default.Default,
    "random": baselines.Random,
    "popular": baselines.Popular,
    "most-liked": baselines.MostLiked,
    "mean": baselines.Mean,
    "epsilon-greedy": clusters.EpsilonGreedy,
    "ucb1": clusters.Ucb1,
    "thompson": clusters.Thompson,
    "meta": meta.Meta,
    "network": embedding.Network,
    "embedding": embedding.Embedding,
    "factorisation": factorisation.Factorisation,
    "wals": wals.Wals,
    "content": content.Content,
}
