"""Errors in Python's terms. The checks beneath this layer name the command line's flags."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from skcl.errors import UserError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# A command in backticks is left as it is. After a word of advice, the flag's next word is its value.
_FLAG = re.compile(
    r"`[^`]*`"
    r"|(?P<advice>\b(?:[Aa]dd|[Uu]se|[Pp]ass|or) )--(?!set )(?P<advised>[a-z][a-z-]*) "
    r"(?!(?:one|to|and|or|if|for|too|with|on|in)\b)(?P<value>[\w/]+(?:[.-]\w+)*)"
    r"|(?<![\w/.'-])--(?:set (?=\w+=)|(?P<flag>[a-z][a-z-]*))"
)


def naming_arguments(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a public function's `UserError` say `image_size`, where the command says `--image-size`."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except UserError as error:
            error.args = (_FLAG.sub(_as_argument, error.for_command_line),)
            raise

    return call


def _as_argument(match: re.Match[str]) -> str:
    if value := match["value"]:
        is_text = value[0].islower()
        return f"{match['advice']}{match['advised'].replace('-', '_')}={repr(value) if is_text else value}"
    return match[0] if match[0].startswith("`") else (match["flag"] or "").replace("-", "_")
