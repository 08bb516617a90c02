"""Runs a whole deployment, stops it with work undone, and packs up what it has stored.

Run it in the checkout of the release that is to write the data, as in
`python /path/to/write_deployment.py /path/to/tests/samples/v1/deployment.tar.xz`.
"""

import json
import signal
import sys
import tarfile
import tempfile
import time
from pathlib import Path

sys.path.insert(0, ".")

from glowplug_cli.local.stack import Settings
from tests.support.deployment import deployed, eventually, metric
from tests.support.tastes import taste_dataset, write_files


def use(deployment, folder):
    deployment.run("import", *write_files(taste_dataset(users=30, per_genre=10), folder))
    deployment.http.put("/v1/items/extra", json={"title": "Extra", "categories": ["polka"]})
    deployment.http.delete("/v1/items/soul-9")
    deployment.http.delete("/v1/users/user-3")
    first, *_ = deployment.item_ids("ada", 3, favourite_categories=["folk"])
    deployment.feedback("ada", first, "click", event_id="e1")
    deployment.feedback("ada", "punk-0", "rating", value=4.5)
    deployment.item_ids("ada", 2)
    deployment.run("retrain")

    deployment.services["model-refresh"].send_signal(signal.SIGKILL)
    deployment.feedback("bob", "jazz-1")  # Applied, but not archived.
    profiles = {user: deployment.profile(user) for user in ("ada", "bob", "user-0", "user-3")}
    eventually(lambda: metric(deployment.services["evaluator"], "glowplug_feedback") == 3)
    time.sleep(2)
    deployment.services["bandit-worker"].send_signal(signal.SIGKILL)
    deployment.feedback("cy", "folk-1")  # Acknowledged, but not applied.
    return profiles


def write(target):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = Settings(partitions=2, deadline_seconds=30, retrain_seconds=3600)
        with deployed(folder, settings, restart=False) as deployment:
            (folder / "profiles.json").write_text(json.dumps(use(deployment, folder)))
        with tarfile.open(target, "w:xz") as packed:
            for part in ("kafka/data", "store", "profiles.json"):
                packed.add(folder / part, part)


if __name__ == "__main__":
    write(sys.argv[1])
