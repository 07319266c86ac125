"""What the SeriesDescriptions of two series say about whether they belong to one scan."""

import re

_REPEAT_PATTERN = re.compile(r"rep|rpt|wdh|bis|again|extra|add|(repeat|redo|retake|rescan|reacq|retry|wiederh).*")
_CONDITION_PATTERN = re.compile(r"post|dobu?|ex|rt|gd|(stress|dobut|adeno|exerc|recov|gad|tag|grid|flow|perf|realt).*")


def list_words(description: str) -> tuple[str, ...]:
    """Return the words in lower case, without the digits that number slices and phases."""
    return tuple(re.findall(r"[^\W\d_]+", description.casefold()))


def list_conditions(description: str) -> frozenset[str]:
    """Return the words that name a physiological state or a technique, such as "stress" or "tagging"."""
    return frozenset(filter(_CONDITION_PATTERN.fullmatch, list_words(description)))


def is_marked_as_repeat(description: str) -> bool:
    return any(map(_REPEAT_PATTERN.fullmatch, list_words(description)))


def are_related(first: str, second: str) -> bool:
    """Whether the descriptions share a word other than "cine", or one contains the other."""
    first_words, second_words = list_words(first), list_words(second)
    shorter, longer = sorted(("".join(first_words), "".join(second_words)), key=len)
    return shorter in longer or any(len(word) > 1 for word in set(first_words) & set(second_words) - {"cine"})
