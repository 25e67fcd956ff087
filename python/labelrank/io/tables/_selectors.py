"""Selection of columns by name, wildcard pattern or number."""

import re
from collections.abc import Iterable

from labelrank.preprocessing._text import normalize_name
from labelrank.rankings._validation import format_names


def split_name_list(names: str | Iterable[str], known_names: Iterable[str] = ()) -> list[str]:
    """Split each string of `names` at commas, unless it is one of `known_names`.

    The parts are stripped, and empty parts are omitted.
    """
    items = [names] if isinstance(names, str) else map(str, names)
    known_keys = set(map(normalize_name, known_names))
    parts = (
        part
        for item in items
        for part in ([item] if normalize_name(item) in known_keys else item.split(","))
    )
    return [part.strip() for part in parts if part.strip()]


def select_columns(selectors: Iterable[str], columns: list[str]) -> dict[str, str]:
    """Map each selected column to the text that a wildcard matched, or else to its full name.

    A selector is a name in any letter case, a pattern ("yield_*"), a 1-based number or range ("7",
    "7-12"), a number of trailing columns ("last:6"), or a comma-separated list of these.
    """
    exact_names = set(columns)
    columns_by_key = {normalize_name(name): name for name in columns}
    selected: dict[str, str] = {}
    for selector in split_name_list(selectors, columns):
        if (key := normalize_name(selector)) in columns_by_key:
            name = selector if selector in exact_names else columns_by_key[key]
            selected[name] = name
        elif matches := match_wildcard(selector, columns) or _match_range(selector, columns):
            selected |= matches
        else:
            raise ValueError(
                f"There is no column {selector!r}. The file has the columns "
                f"{format_names(columns)}."
            )
    return selected


def match_wildcard(selector: str, columns: list[str]) -> dict[str, str]:
    """Map each column that matches `selector` to the text that the first "*" matched."""
    prefix, wildcard, suffix = selector.partition("*")
    if not wildcard:
        return {}
    pattern = re.compile(f"{re.escape(prefix)}(.+){re.escape(suffix)}", re.IGNORECASE)
    return {match[0]: match[1].strip() for match in map(pattern.fullmatch, columns) if match}


def _match_range(selector: str, columns: list[str]) -> dict[str, str]:
    """Map each column that a selector such as "7", "7-12" or "last:6" covers to itself."""
    if match := re.fullmatch(r"last:(\d+)", normalize_name(selector)):
        first, last = len(columns) + 1 - int(match[1]), len(columns)
    elif match := re.fullmatch(r"(\d+)(?:-(\d+))?", selector):
        first, last = int(match[1]), int(match[2] or match[1])
    else:
        return {}
    if not 1 <= first <= last <= len(columns):
        raise ValueError(
            f"{selector!r} is out of range: the columns are numbered 1 to {len(columns)}."
        )
    return {name: name for name in columns[first - 1 : last]}
