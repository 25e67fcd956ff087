"""The validated arguments of `read_table` and `read_dataset`."""

from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike
from typing import Literal

from labelrank.io.tables._selectors import split_name_list
from labelrank.utils._constraints import BOOLEAN, StrOptions, validate_params

# Names, wildcard patterns or 1-based numbers of columns. A string may be a comma-separated list.
type ColumnSelector = str | int | Collection[str | int]
type MissingValues = str | float | Collection[str | float]
type LabelNames = str | Collection[str | int]

# The mutually exclusive options that select the target columns.
_TARGET_OPTIONS = "ranking", "positions", "orderings", "scores", "value"

_CONSTRAINTS = {
    "rest": StrOptions("unknown", "last", None),
    "header": BOOLEAN | StrOptions(None),
    "higher_is_better": BOOLEAN | StrOptions(None),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """One field per parameter of `read_table`, which defines the defaults and documents them."""

    path: str | PathLike[str]
    ranking: str | None
    positions: ColumnSelector
    orderings: ColumnSelector
    scores: ColumnSelector
    label: str | None
    value: str | None
    higher_is_better: bool | None
    rest: Literal["unknown", "last"] | None
    missing: MissingValues
    labels: LabelNames
    id: str | None
    groups: str | None
    time: str | Literal[False] | None
    fold: str | None
    drop: ColumnSelector
    categorical: ColumnSelector
    header: bool | None
    sheet: str | None
    decimal: str | None
    encoding: str | None

    def __post_init__(self) -> None:
        validate_params(vars(self), _CONSTRAINTS)
        if (self.label is None) != (self.value is None):
            raise ValueError(
                "A long-format table requires both --label and --value, got only "
                f"{'--value' if self.label is None else '--label'}."
            )
        if self.higher_is_better is not None and self.target_option not in ("scores", "value"):
            raise ValueError(
                "--higher-is-better and --lower-is-better apply only to --scores and --value. "
                f"With --{self.target_option}, position 1 is always the best."
            )

    @property
    def target_option(self) -> str:
        """The name of the option that selects the target columns, "ranking" by default."""
        specified = [option for option in _TARGET_OPTIONS if self.get_strings(option)]
        if len(specified) > 1:
            raise ValueError(
                f"Specify the target with one option, got both --{specified[0]} and "
                f"--{specified[1]}."
            )
        return specified[0] if specified else "ranking"

    @property
    def target_selectors(self) -> list[str]:
        """The names, patterns or numbers of the target columns, ["ranking"] by default."""
        return self.get_strings(self.target_option) or ["ranking"]

    def get_strings(self, option: str) -> list[str]:
        """Return the value of the field `option` as a list of strings, which is empty for None."""
        value = getattr(self, option)
        if value is None:
            return []
        return [str(value)] if isinstance(value, str | int | float) else list(map(str, value))

    def get_label_names(self) -> list[str]:
        """Return `labels` as a list. A string is split at commas, but list items are not."""
        if isinstance(self.labels, str):
            return split_name_list(self.labels)
        return self.get_strings("labels")
