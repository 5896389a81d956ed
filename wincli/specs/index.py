"""--index: NumPy's basic indexing."""

from types import EllipsisType

from wincli.errors import UsageError
from wincli.specs import parsing

Index = tuple[int | slice | EllipsisType, ...]


def parse_index(index: str | None) -> Index:
    text = (index or "").strip(" []()").removesuffix(",")
    words = [word.strip() for word in text.split(",")] if text else []
    gap = words.index("...") if "..." in words else len(words)
    return (*map(_entry, words[:gap]), ..., *map(_entry, words[gap + 1 :]))


def _entry(word: str) -> int | slice:
    if ":" not in word:
        return parsing.integer(word, "--index")
    parts = [parsing.integer(part, "--index") if part.strip() else None for part in word.split(":")]
    if len(parts) > 3 or parts[2:] == [0]:
        raise UsageError(f"--index: {word} is no slice. Write START:STOP:STEP, with a step other than 0.")
    return slice(*parts)
