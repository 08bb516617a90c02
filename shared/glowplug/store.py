"""Files under a URL: a folder by default, object storage through fsspec."""

import os
import posixpath
from hashlib import sha256
from uuid import uuid4

import fsspec

from glowplug.errors import FormatError, GlowplugError
from glowplug.models.model import Model
from glowplug.registry import ModelInfo

_PARTIAL = ".partial"


class Store:
    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = fsspec.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise GlowplugError(f"GLOWPLUG_STORE cannot be opened: {error}") from None

    def read(self, name: str) -> bytes:
        data: bytes = self._files.cat_file(self._path(name))
        return data

    def write(self, name: str, data: bytes) -> None:
        """The file appears whole and on disk, or not at all."""
        path = self._path(name)
        if not getattr(self._files, "local_file", False):
            self._files.pipe_file(path, data)  # An object store publishes whole objects only.
            return
        self._files.makedirs(posixpath.dirname(path), exist_ok=True)
        partial = f"{path}.{uuid4().hex}{_PARTIAL}"
        try:
            with self._files.open(partial, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            self._files.mv(partial, path)
        finally:
            if self._files.exists(partial):
                self._files.rm_file(partial)

    def names(self, folder: str) -> list[str]:
        """The files in a folder, sorted, including any that a crash left partly written."""
        self._files.invalidate_cache()
        paths = self._files.find(self._path(folder), maxdepth=1)
        return sorted(f"{folder}/{posixpath.basename(path)}" for path in paths)

    def delete(self, name: str) -> None:
        self._files.rm_file(self._path(name))

    def read_model(self, info: ModelInfo) -> Model:
        data = self.read(info.file)
        if sha256(data).hexdigest() != info.sha256:
            raise FormatError(f"{info.file} does not match its checksum")
        return Model.from_bytes(data)

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"
