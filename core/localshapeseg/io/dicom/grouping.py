"""Grouping of items by a key."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable


def group_by[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Group `items` with equal `key`, in order of first occurrence."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def group_by_match[Item](items: Iterable[Item], is_match: Callable[[Item, Item], bool]) -> list[list[Item]]:
    """Put each item into the first group whose first item it matches, for comparisons with a tolerance."""
    groups: list[list[Item]] = []
    for item in items:
        if group := next((group for group in groups if is_match(group[0], item)), None):
            group.append(item)
        else:
            groups.append([item])
    return groups
