"""The failures that are reported as one message, without a traceback."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the remedy. Exit status 2."""

    def __init__(self, message: str) -> None:
        # It may quote a heading or a file's name, whose control characters would steer a terminal.
        message = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], message)
        super().__init__(message)
        # The Python API rewords the message, so that it names arguments and not flags.
        self.for_command_line = message


class RunFailed(Exception):
    """A run that started and could not go on. Its last checkpoint is intact. Exit status 1."""


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join items for a message, counting those past `limit`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def unknown(kind: str, given: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, with the nearest right one."""
    choices = list(known)
    nearest = get_close_matches(given.lower(), choices, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return UserError(f"Unknown {kind} '{given}'.{hint} Choose from: {', '.join(choices)}.")
