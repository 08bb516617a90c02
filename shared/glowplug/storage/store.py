"""Files under a URL: a folder by default, object storage through fsspec."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import fsspec

from glowplug.contracts.errors import FormatError, GlowplugError
from glowplug.contracts.registry import ModelInfo, SignalsInfo
from glowplug.policies.trained import TrainedModel
from glowplug.signals.signals import Snapshot
from glowplug.training import model_file, signals_file

PARTIAL_SUFFIX = ".partial"


class StoreError(OSError):
    """The store could not be used, which says nothing of what it holds."""


class Store:
    """A file that is not there raises FileNotFoundError, and any other failure StoreError."""

    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = fsspec.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise GlowplugError(f"GLOWPLUG_STORE cannot be opened: {error}") from None

    def read(self, name: str) -> bytes:
        with _failing_as_store_error("read", name):
            data: bytes = self._files.cat_file(self._path(name))
        return data

    def write(self, name: str, data: bytes) -> None:
        """The file appears whole and on disk, or not at all."""
        with _failing_as_store_error("write", name):
            if getattr(self._files, "local_file", False):
                _make_folder(Path(self._path(name)).parent)
                write_durably(Path(self._path(name)), data)
            else:  # An object store publishes whole objects only.
                self._files.pipe_file(self._path(name), data)

    def names(self, folder: str) -> list[str]:
        """What is in a folder, sorted, including any files that a crash left partly written."""
        return list(self.sizes(folder))

    def sizes(self, folder: str) -> dict[str, int]:
        """The size in bytes of each of `names`."""
        self._files.invalidate_cache()
        try:
            # Not `find`, which takes a listing that fails for an empty one.
            with _failing_as_store_error("list", folder):
                sizes = {
                    one["name"]: one["size"]
                    for one in self._files.ls(self._path(folder), detail=True)
                }
                if list(sizes) == [self._path(folder)]:
                    raise NotADirectoryError("a file is in the folder's place")
        except FileNotFoundError:
            return {}
        return {f"{folder}/{posixpath.basename(path)}": sizes[path] for path in sorted(sizes)}

    def delete(self, name: str) -> None:
        with _failing_as_store_error("delete", name):
            self._files.rm_file(self._path(name))
            if getattr(self._files, "local_file", False):
                _sync(Path(self._path(name)).parent)

    def read_model(self, info: ModelInfo) -> TrainedModel:
        return model_file.load(self._read_checked(info))

    def read_signals(self, info: SignalsInfo) -> Snapshot:
        return signals_file.load(self._read_checked(info))

    def _read_checked(self, info: ModelInfo | SignalsInfo) -> bytes:
        data = self.read(info.file)
        if sha256(data).hexdigest() != info.sha256:
            raise FormatError(f"{info.file} does not match its checksum")
        return data

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"


def write_durably(path: Path, data: bytes) -> None:
    """Replaces the file in one step, which a power cut cannot undo once this has returned."""
    partial = path.with_name(f"{path.name}.{uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        partial.write_bytes(data)
        _sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _failing_as_store_error(action: str, name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:  # Each driver has errors of its own, such as botocore's.
        raise StoreError(f"cannot {action} {name} in the store: {error}") from error
