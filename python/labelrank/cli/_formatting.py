"""Text formatting that several commands share."""

from itertools import groupby


def format_table(rows: list[list[str]]) -> list[str]:
    """Return one line per row, with the first column left-aligned and the others right-aligned."""
    first_width, *other_widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "    ".join([row[0].ljust(first_width), *map(str.rjust, row[1:], other_widths)])
        for row in rows
    ]


def format_skipped_rows(rows_by_reason: dict[str, list[int]]) -> list[str]:
    """Return one line per reason, such as `skipped rows 2, 5-7: empty`."""
    return [
        f"skipped {'rows' if len(rows) > 1 else 'row'} {_format_ranges(rows)}: {reason}"
        for reason, rows in rows_by_reason.items()
    ]


def _format_ranges(numbers: list[int]) -> str:
    """Format ascending integers with consecutive runs as ranges, such as `2, 5-7`."""
    ranges = []
    # Within a run of consecutive integers, value minus index is constant.
    for _, items in groupby(enumerate(numbers), lambda item: item[1] - item[0]):
        run = [number for _, number in items]
        ranges.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return ", ".join(ranges)
