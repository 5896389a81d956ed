"""Listing the arrays under a group, where links may lead to the same group by very many paths."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from wincli.formats.container import Entry
from wincli.records import NamedTuple


class Subgroup(NamedTuple):
    name: str
    identity: Hashable
    is_link: bool = False
    handle: Any = None


def walk(root: Subgroup, members: Callable[[Subgroup], Iterable[Entry | Subgroup]]) -> list[Entry]:
    """Each array by every path with at most one link to a group, and by a longer one if it has no other."""
    entries: list[Entry] = []
    seen: set[Hashable] = set()
    links = deque([(root, frozenset({root.identity}), 0)])
    while links:
        start, above, depth = links.popleft()
        if depth > 1 and start.identity in seen:
            continue
        pending, reached = [(start, above)], {start.identity}
        while pending:
            group, above = pending.pop()
            for member in members(group):
                if isinstance(member, Entry):
                    entries.append(member)
                elif member.identity in above:
                    continue
                elif member.is_link or member.identity in reached:
                    links.append((member, above | {member.identity}, depth + 1))
                else:
                    reached.add(member.identity)
                    pending.append((member, above | {member.identity}))
        seen |= reached
    return sorted(entries, key=lambda entry: str(entry.name).split("/"))
