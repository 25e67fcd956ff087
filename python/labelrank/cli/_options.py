"""Options and defaults that several commands share, and validation of output paths."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

# With 5 folds, a model trains on only 80% of the rows, which understates its score on small tables.
MAX_ROWS_FOR_TEN_FOLDS = 500
# The cost of the confidence column is quadratic in the number of labels.
MAX_LABELS_FOR_DEFAULT_CONFIDENCE = 32

# An input may be a directory, which is read as a partitioned Parquet table.
INPUT_PATH = click.Path(exists=True, path_type=Path)
OUTPUT_PATH = click.Path(dir_okay=False, path_type=Path)

COLUMNS_HELP = (
    "COLUMNS is a comma-separated list of names, a pattern such as 'yield_*', or 1-based column "
    "numbers such as 7-12 or last:6."
)


def _combine_options(*options: Decorator) -> Decorator:
    """Return a decorator that adds `options` to a command in the listed order."""

    def add_options(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add_options


def _make_columns_option(flag: str, help: str) -> Decorator:
    return click.option(flag, multiple=True, metavar="COLUMNS", help=help)


def _make_list_option(flag: str, help: str) -> Decorator:
    """Return a repeatable option whose values are joined into one comma-separated string."""
    return click.option(
        flag,
        multiple=True,
        callback=lambda _context, _parameter, values: ",".join(values),
        metavar="A,B,...",
        help=help,
    )


add_file_options = _combine_options(
    click.option(
        "--id",
        metavar="COLUMN",
        help="Column of row ids, which is not used as a feature. A column named id is detected "
        "automatically.",
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row contains column names. Detected by default.",
    ),
    click.option(
        "--sheet",
        metavar="NAME",
        help="Worksheet to read from a workbook. The default is the sheet that contains the "
        "required columns.",
    ),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="Decimal separator of the numbers in the file. Detected by default.",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="Text encoding of the file. UTF-8, UTF-16 and Windows-1252 are detected by default.",
    ),
)

add_dataset_options = _combine_options(
    click.option(
        "--ranking",
        metavar="COLUMN",
        help="Target column of rankings such as tea>coffee=juice. The default target is the column "
        "named ranking.",
    ),
    _make_columns_option(
        "--positions", "Target columns, one per label, that contain its position (1 is best)."
    ),
    _make_columns_option(
        "--orderings",
        "Target columns that contain label names: the first choice, the second choice and so on.",
    ),
    _make_columns_option(
        "--scores",
        "Target columns, one per label, that contain its score, such as a yield, rating or time.",
    ),
    click.option(
        "--label",
        metavar="COLUMN",
        help="Column of label names in a long-format table (one line per id and label). Requires "
        "--value.",
    ),
    click.option(
        "--value",
        metavar="COLUMN",
        help="Column of scores in a long-format table. Requires --label.",
    ),
    click.option(
        "--higher-is-better/--lower-is-better",
        default=None,
        help="Direction of the scores in --scores or --value. The default is higher, but one of "
        "the flags is required if the scores look like costs, times, errors or ranks.",
    ),
    click.option(
        "--rest",
        type=click.Choice(["unknown", "last"]),
        help="Treat the labels that a row omits as unknown, or as tied for last as in a top-k "
        "list. The default is last with --orderings, and unknown otherwise.",
    ),
    _make_list_option("--missing", "Values that denote a missing position or score, such as 0,-1."),
    _make_list_option(
        "--labels", "Label names, in output order. The default is the labels found in the file."
    ),
    click.option(
        "--groups",
        metavar="COLUMN",
        help="Column of group ids, such as a batch. Validation holds out the rows of a group "
        "together.",
    ),
    click.option(
        "--time",
        metavar="COLUMN",
        help="Column of dates or numbers that orders the rows, so that validation tests on rows "
        "later than the training rows. Use none for shuffled folds. The default is a date column "
        "by which the rows are sorted, if there is one.",
    ),
    click.option(
        "--fold",
        metavar="COLUMN",
        help="Column of predefined fold ids, which evaluate uses instead of --folds. It is not "
        "used as a feature.",
    ),
    _make_columns_option("--drop", "Columns to exclude from the features."),
    _make_columns_option(
        "--categorical", "Columns to treat as categorical, without parsing numbers or dates."
    ),
    add_file_options,
)

add_model_options = _combine_options(
    click.option("--allow-ties", is_flag=True, help="Allow tied labels in predicted rankings."),
    click.option(
        "--time-limit",
        type=click.FloatRange(1e-3, 1e9),
        metavar="SECONDS",
        help="Time limit for each fit of the auto model. There is no limit by default.",
    ),
    click.option(
        "--device",
        default="cpu",
        metavar="NAME",
        help="Device on which neural networks run: cpu (the default), cuda or cuda:N.",
    ),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        show_default=True,
        metavar="N",
        help="Random seed of the validation splits and the models.",
    ),
)


def check_output_path(
    path: Path | None, *input_paths: Path, can_overwrite: Callable[[Path], bool]
) -> None:
    """Raise ValueError if the directory of `path` is missing or writing to it would lose data.

    `can_overwrite` returns whether an existing file could be an earlier output of the command.
    A `path` of None is always valid.
    """
    if path is None:
        return
    if not path.parent.is_dir():
        raise ValueError(f"The output directory {str(path.parent)!r} does not exist.")
    if path.is_file() and any(map(path.samefile, input_paths)):
        raise ValueError(
            f"The output file {str(path)!r} is also an input and would be overwritten. Choose "
            "another path."
        )
    if path.is_file() and path.stat().st_size and not can_overwrite(path):
        raise ValueError(
            f"The output file {str(path)!r} exists and is not an output of this command. Choose "
            "another path, or delete the file first."
        )
