"""Reads the services' health and metrics, as Prometheus would."""

from collections import defaultdict
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

_TIMEOUT_SECONDS = 3


class Replica(NamedTuple):
    service: str
    url: str
    state: str
    samples: list[Sample]


def scrape(service: str, url: str) -> Replica:
    try:
        with httpx.Client(base_url=url, timeout=_TIMEOUT_SECONDS, trust_env=False) as client:
            is_ready = client.get("/readyz").is_success
            page = client.get("/metrics").raise_for_status().text
        samples = [s for family in text_string_to_metric_families(page) for s in family.samples]
    except httpx.HTTPError, httpx.InvalidURL, ValueError:
        return Replica(service, url, "down", [])
    return Replica(service, url, "ready" if is_ready else "not ready", samples)


class Metrics:
    def __init__(self, samples: list[Sample]) -> None:
        self._samples: dict[str, list[Sample]] = defaultdict(list)
        for sample in samples:
            self._samples[sample.name.removeprefix("glowplug_")].append(sample)

    def values(self, name: str, **labels: str) -> list[float]:
        return [s.value for s in self._samples[name] if labels.items() <= s.labels.items()]

    def total(self, name: str, **labels: str) -> float:
        return sum(self.values(name, **labels))

    def groups(self, name: str, *labels: str) -> list[dict[str, str]]:
        found = {tuple(sample.labels[label] for label in labels) for sample in self._samples[name]}
        return [dict(zip(labels, values, strict=True)) for values in sorted(found)]

    def mean(self, summed: str, count: str, **labels: str) -> str:
        number = self.total(count, **labels)
        return f"{self.total(summed, **labels) / number:.3f}" if number else "-"
