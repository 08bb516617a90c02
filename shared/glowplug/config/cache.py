"""Where downloads are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "glowplug"
    return Path(os.environ.get("GLOWPLUG_CACHE_DIR") or usual)
