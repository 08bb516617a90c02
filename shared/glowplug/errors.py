"""Errors whose message is written for the person who runs Glowplug."""


class GlowplugError(Exception):
    """Something that the user can put right. The command prints it as one line."""


class FormatError(GlowplugError):
    """Stored data is damaged, or was written by a newer release."""


def require_version(what: str, found: object, supported: int) -> None:
    if found != supported:
        raise FormatError(
            f"{what} has format version {found}, but this release reads version {supported}; "
            "upgrade Glowplug"
        )
