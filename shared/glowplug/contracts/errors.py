"""Errors whose message is written for the person who runs Glowplug."""


class GlowplugError(Exception):
    """Something that the user can put right. The command prints it as one line."""


class ExperimentConflictError(ValueError):
    """Another experiment has that name, or is running on that placement."""


class RequestConflictError(ValueError):
    def __init__(self) -> None:
        super().__init__("`request_id` is that of an earlier request with another body")


class FormatError(GlowplugError):
    """Stored data is damaged, or was written by a newer release."""


class NewerVersionError(FormatError):
    """Skipping such data would lose it, so a reader of our own logs stops instead."""


def require_version(what: str, found: object, supported: int) -> None:
    if found != supported:
        raise NewerVersionError(
            f"{what} has format version {found}, but this release reads version {supported}; "
            "upgrade Glowplug"
        )
