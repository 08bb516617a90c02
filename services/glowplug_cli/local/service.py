"""One of Glowplug's services as a child process."""

import os
import sys
from pathlib import Path

import httpx
from pydantic import SecretStr

from glowplug.config.settings import Settings
from glowplug.contracts.reactions import Scale
from glowplug_cli.local.ports import LOOPBACK, require_free
from glowplug_cli.local.process import ChildProcess

_ERROR_PREFIX = "glowplug: "


class LocalService(ChildProcess):
    def __init__(self, name: str, settings: Settings, log_path: Path) -> None:
        super().__init__(name, log_path)
        self.settings = settings
        self.port = settings.port
        self.url = str(httpx.URL(scheme="http", host=_reachable(settings.host), port=self.port))

    def launch(self) -> None:
        require_free(self.port, self.name)
        # -P keeps files in the user's folder from shadowing the modules that we import.
        command = [sys.executable, "-P", "-m", "glowplug_cli", "run", self.name]
        self._spawn(command, environment=_environment(self.settings))

    def is_ready(self) -> bool:
        try:
            # Plain HTTP to our own child: no proxy, and no time spent loading certificates.
            answer = httpx.get(f"{self.url}/readyz", timeout=2, trust_env=False, verify=False)
        except httpx.TransportError:
            return False
        return answer.is_success

    def last_error(self) -> str:
        lines = self._log_lines()
        explained = [line for line in lines if line.startswith(_ERROR_PREFIX)]
        return (explained or lines)[-1].removeprefix(_ERROR_PREFIX)


def _reachable(host: str) -> str:
    return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)


def _environment(settings: Settings) -> dict[str, str]:
    """Ours, with exactly these settings. An empty variable leaves a setting at its default."""
    values: dict[str, object] = dict.fromkeys(Settings.model_fields)
    values |= {name: getattr(settings, name) for name in settings.model_fields_set}
    values["like_at"] = settings.rating_scale.like_at  # LOW:HIGH leaves a scale's own out.
    return os.environ | {
        f"GLOWPLUG_{name.upper()}": _as_text(name, value) for name, value in values.items()
    }


def _as_text(setting: str, value: object) -> str:
    match value:
        case None:
            return ""
        case SecretStr():
            return value.get_secret_value()
        case Scale():
            return f"{value.low}:{value.high}"
        case dict():
            between = "=" if setting == "event_types" else ":"
            return ",".join(f"{name}{between}{own}" for name, own in value.items())
        case _:
            return str(value)
