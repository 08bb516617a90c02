"""Apache Kafka's jars: fetched once from a Maven repository, checked, and cached per user."""

import fcntl
import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path, PurePosixPath

import httpx
from rich.console import Console
from rich.progress import track

from glowplug.config.cache import cache_folder
from glowplug.contracts.errors import GlowplugError

_PARALLEL_DOWNLOADS = 8


@dataclass(frozen=True)
class Jar:
    sha256: str
    repository_path: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.repository_path).name

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def is_in(self, folder: Path) -> bool:
        path = folder / self.name
        return path.exists() and self.matches(path.read_bytes())


def kafka_classpath() -> str:
    listing = files(__package__).joinpath("kafka-jars.sha256").read_text()
    jars = [Jar(*line.split()) for line in listing.splitlines()]
    cache = cache_folder()
    folder = cache.absolute() / "jars"
    fetch_missing(jars, folder)
    return os.pathsep.join(str(folder / jar.name) for jar in jars)


def fetch_missing(jars: list[Jar], folder: Path) -> None:
    """Leave every jar in the folder, intact. One that was cut short or damaged is fetched again."""
    if all(jar.is_in(folder) for jar in jars):
        return
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _download_all([jar for jar in jars if not jar.is_in(folder)], folder)


def _download_all(jars: list[Jar], folder: Path) -> None:
    from jgo.constants import MAVEN_CENTRAL_URL

    repository = os.environ.get("GLOWPLUG_MAVEN_REPOSITORY") or MAVEN_CENTRAL_URL
    with (
        httpx.Client(base_url=repository, follow_redirects=True, timeout=30) as client,
        ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool,
    ):
        downloads = [pool.submit(_download, client, jar, folder) for jar in jars]
        try:
            for download in track(
                as_completed(downloads),
                "Fetching Apache Kafka (once)",
                total=len(downloads),
                console=Console(stderr=True),
                transient=True,
                disable=not sys.stderr.isatty(),
            ):
                download.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _download(client: httpx.Client, jar: Jar, folder: Path) -> None:
    def failure(reason: object) -> GlowplugError:
        return GlowplugError(
            f"cannot fetch {jar.name} from {client.base_url.host}: {reason}; "
            "GLOWPLUG_MAVEN_REPOSITORY can name a mirror"
        )

    try:
        response = client.get(jar.repository_path)
    except httpx.HTTPError as error:
        raise failure(error) from error
    if not response.is_success:
        raise failure(f"HTTP {response.status_code}")
    if not jar.matches(response.content):
        raise failure("its SHA-256 is not the expected one")
    (folder / jar.name).write_bytes(response.content)
