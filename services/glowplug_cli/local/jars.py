"""Apache Kafka's jars: fetched once from a Maven repository, checked, and cached per user."""

import fcntl
import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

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
    with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
        downloads = [pool.submit(_download, jar, folder) for jar in jars]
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


def _download(jar: Jar, folder: Path) -> None:
    from jgo.maven import MavenContext

    def failure(reason: object) -> GlowplugError:
        return GlowplugError(
            f"cannot fetch {jar.name}: {reason}; GLOWPLUG_MAVEN_REPOSITORY can name a mirror"
        )

    mirror = os.environ.get("GLOWPLUG_MAVEN_REPOSITORY", "").rstrip("/")
    *group, name, version, _ = PurePosixPath(jar.repository_path).parts
    with TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(
            repo_cache=Path(scratch),
            remote_repos={"mirror": mirror} if mirror else None,
            timeout=30,
        )
        try:
            content = (
                maven.project(".".join(group), name)
                .at_version(version)
                .artifact()
                .resolve()
                .read_bytes()
            )
        except (OSError, RuntimeError) as error:
            # The error's own text has the mirror's address, which may hold a password.
            raise failure(f"the repository did not give it ({type(error).__name__})") from None
    if not jar.matches(content):
        raise failure("its SHA-256 is not the expected one")
    (folder / jar.name).write_bytes(content)
