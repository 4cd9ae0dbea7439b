"""Numbers as they are printed, and users' text made harmless for each medium."""

import re
import unicodedata

_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "`": r"\texttt{\char18}",
    "±": r"$\pm$", "−": "$-$", "→": r"$\rightarrow$", "–": "--", "“": "``", "”": "''",
    "†": r"$\dagger$", "‡": r"$\ddagger$",
    # After a row's `\\`, LaTeX would read these as its options.
    "[": "{[}", "]": "{]}", "*": "{*}",
    **{character: "\\" + character for character in "&%$#_{}"},
}  # fmt: skip


def signed(value: float, digits: int = 2) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def interval(bounds: tuple[float, float], digits: int = 2) -> str:
    return f"{signed(bounds[0], digits)} to {signed(bounds[1], digits)}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    if seconds < 48 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:.1f} days"


def printable(text: str) -> str:
    """One line without control characters, which would steer a terminal or break a row."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)


def for_markdown(text: str) -> str:
    # An underscore inside a word is no emphasis, and most variants have one.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def for_latex(text: str) -> str:
    unjoined = re.split(r"(?<=-)(?=-)", printable(text))
    return "{}".join("".join(_LATEX.get(character, character) for character in part) for part in unjoined)


def for_spreadsheet(text: str) -> str:
    """A leading apostrophe keeps `=1+1` from being run as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
