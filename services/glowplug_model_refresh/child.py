"""The child process of `jobs`: one job in on standard input, its result out."""

import os
import sys
import threading
import time
from contextlib import suppress
from hashlib import sha256

import msgspec

from glowplug.contracts.errors import FormatError, GlowplugError
from glowplug.contracts.registry import MODELS_FOLDER, ModelInfo
from glowplug.ops.logs import log_as_json
from glowplug.policies.trained import TrainedModel
from glowplug.storage import archive_v1
from glowplug.storage.archive import Archive
from glowplug.storage.catalogue_log import merge_items
from glowplug.storage.event_log import EventLog
from glowplug.storage.store import Store
from glowplug.streaming.topics import home_of
from glowplug.training import model_file
from glowplug_model_refresh.jobs import Done, Job, Migrate, Tidy, Train

_EXTRA_NICENESS = 6  # Below its parent, which has heartbeats to send.


def run(job: Job) -> Done:
    store = Store(job.store)
    match job:
        case Migrate():
            archive_v1.migrate(store, lambda user_id: home_of(user_id.encode(), job.homes))
        case Tidy():
            EventLog(store).tidy()
            merge_items(store)
        case Train():
            return _train(store, job)
    return Done()


def _train(store: Store, job: Train) -> Done:
    # Slow to import, and the other jobs can do without.
    from glowplug.training import gate
    from glowplug.training.fitting import train

    started = time.time()
    facts = Archive(store).facts()
    is_held_out, replays = gate.hold_out(facts)
    trial = None
    if replays:
        trial = train(facts.filter(~is_held_out), job.items, policies=[gate.POLICY])
        rival = _rival(store, job.rival_file)
        if rival and (objection := gate.objection(trial, rival, job.items, replays)):
            return Done(objection=objection)

    model = train(facts, job.items, policies=job.policies)
    data = model_file.dump(model)
    model_file.load(data)  # What would not load is never announced.
    checksum = sha256(data).hexdigest()
    stem = f"{MODELS_FOLDER}/{job.version:08d}-{checksum[:12]}"
    info = ModelInfo(
        version=job.version,
        file=f"{stem}.npz",
        sha256=checksum,
        trial_file=f"{stem}.trial.npz" if trial else None,
        trained_at=started,
        facts=facts.height,
        users=facts["user_id"].n_unique(),
        items=len(model.item_ids),
        policies=tuple(model.policies),
    )
    store.write(info.file, data)
    if trial and info.trial_file:
        store.write(info.trial_file, model_file.dump(trial))
    return Done(model=info)


def _rival(store: Store, file: str | None) -> TrainedModel | None:
    """A lost or damaged rival must not block the model that would replace it."""
    with suppress(FormatError, FileNotFoundError):
        return model_file.load(store.read(file)) if file else None
    return None


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    os.nice(_EXTRA_NICENESS)
    log_as_json("model-refresh", "INFO")
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        done = run(job)
    except (GlowplugError, OSError) as error:
        done = Done(error=str(error))
    sys.stdout.buffer.write(msgspec.json.encode(done))
    sys.stdout.flush()


if __name__ == "__main__":
    main()
