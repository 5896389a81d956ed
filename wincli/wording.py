"""Numbers, lists and users' text as messages show them."""

import re
from collections.abc import Iterable, Sequence

_SIZE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_MOST_NAMED = 8
_SECRETS = re.compile(r"""(?i)\b((?:https?|s3)://)(?:[^\s/@?]*@)?([^\s?'"]*)(?:\?[^\s'"]*)?""")


def shorten(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 60 else f"{line[:56]} ..."


def size_text(size: float) -> str:
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(_SIZE_UNITS) - 1)
    return f"{size / 1024**power:,.1f}".removesuffix(".0") + f" {_SIZE_UNITS[power]}"


def listed(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def named_few(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (
        len(names) > _MOST_NAMED
    )


def without_secrets(text: str) -> str:
    """Return the text without the query and the password of any URL in it."""
    return _SECRETS.sub(r"\1\2", text)


def xml_text(text: str) -> str:
    """Return the text with the characters that XML can't hold spelled out, as in \\x01."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], text)


def one_line(error: BaseException) -> str:
    """A library's message, which may run to pages."""
    return " ".join(without_secrets(str(error)).split())[:300]
