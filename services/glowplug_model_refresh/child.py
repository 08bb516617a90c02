"""The child process of `jobs`: one job in on standard input, its result out."""

import os
import sys
import threading
import time
from contextlib import suppress
from hashlib import sha256

import msgspec

from glowplug.contracts.errors import FormatError, GlowplugError
from glowplug.contracts.registry import MODELS_FOLDER, SIGNALS_FOLDER, ModelInfo, SignalsInfo
from glowplug.ops.logs import log_as_json
from glowplug.policies.trained import TrainedModel
from glowplug.signals.signals import Snapshot
from glowplug.storage import archive_v1
from glowplug.storage.archive import Archive
from glowplug.storage.catalogue_log import merge_items
from glowplug.storage.event_log import EventLog
from glowplug.storage.store import Store
from glowplug.streaming.topics import home_of
from glowplug.training import model_file, signals_file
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
    from glowplug.training.from_log import is_traffic, train_from_log

    started, archive = time.time(), Archive(store)
    events = archive.events("context")
    facts = archive.facts(events)
    trained = train_from_log(events, facts, job.items, policies=job.policies, now=started)
    signals = _save_signals(store, trained.snapshot, job.read_until)

    trial = finding = None
    if is_traffic(events):
        if trained.held_out and (rival := _rival(store, job.rival.file if job.rival else None)):
            finding = gate.compare_rankers(trained.model, rival, trained.held_out)
    elif (held := gate.hold_out(facts))[1]:
        is_held_out, replays = held
        trial = train(facts.filter(~is_held_out), job.items, policies=[gate.POLICY])
        if rival := _rival(store, job.rival.trial_file if job.rival else None):
            finding = gate.compare(trial, rival, job.items, replays)
    if finding and finding.is_worse:
        return Done(signals=signals, objection=finding.words)

    data = model_file.dump(trained.model)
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
        items=len(trained.model.item_ids),
        policies=tuple(trained.model.policies),
        gate=finding.words if finding else None,
    )
    store.write(info.file, data)
    if trial and info.trial_file:
        store.write(info.trial_file, model_file.dump(trial))
    return Done(model=info, signals=signals)


def _save_signals(store: Store, snapshot: Snapshot, taken_at: float) -> SignalsInfo:
    data = signals_file.dump(snapshot)
    name = f"{SIGNALS_FOLDER}/{round(taken_at * 1000):015d}.npz.lz4"
    store.write(name, data)
    return SignalsInfo(file=name, sha256=sha256(data).hexdigest(), taken_at=taken_at)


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
