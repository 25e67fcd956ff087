"""The public functions that read a table file: `read_table` and `read_dataset`."""

from os import PathLike
from typing import Literal

import pandas as pd

from labelrank.io.tables._dataset import Dataset, build_dataset
from labelrank.io.tables._options import ColumnSelector, LabelNames, MissingValues, ReadOptions


def read_table(
    path: str | PathLike[str],
    *,
    ranking: str | None = None,
    positions: ColumnSelector = (),
    orderings: ColumnSelector = (),
    scores: ColumnSelector = (),
    label: str | None = None,
    value: str | None = None,
    higher_is_better: bool | None = None,
    rest: Literal["unknown", "last"] | None = None,
    missing: MissingValues = (),
    labels: LabelNames = (),
    id: str | None = None,
    groups: str | None = None,
    time: str | Literal[False] | None = None,
    fold: str | None = None,
    drop: ColumnSelector = (),
    categorical: ColumnSelector = (),
    header: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read features and label positions from a CSV, TSV, Excel, OpenDocument or Parquet file.

    Select columns by name in any letter case, by pattern (`"yield_*"`) or by 1-based number
    (`"7"`, `"7-12"`, `"last:6"`). To select several, pass a list or a comma-separated string.

    At most one of `ranking`, `positions`, `orderings`, `scores` and `value` selects the target.
    Title rows, empty rows and trailing summary rows, such as "Total", are skipped.

    Parameters
    ----------
    path : str or path-like
        The file. The extensions .xlsx, .xlsm, .xlsb, .xls and .ods are read as workbooks;
        .parquet, .pq and directories as Parquet; and all others as delimited text.
    ranking : str, default=None
        Column of rankings such as `tea>ale=juice`, best first, or a Parquet column of lists. If no
        target is selected, the column named "ranking" is used.
    positions : str or list of str, default=()
        One column per label, with the label's position, where 1 is best. The label name is the
        text that `*` matches, or else the column name.
    orderings : str or list of str, default=()
        Columns of label names: the first choice, the second choice, and so on.
    scores : str or list of str, default=()
        One column per label, with a score such as a yield, a rating or a time. The labels are
        named as for `positions`.
    label : str, default=None
        Column of label names in a long-format table, which has one row per id and label. Requires
        `value` and an id column.
    value : str, default=None
        Column of scores in a long-format table. Requires `label`.
    higher_is_better : bool, default=None
        Whether higher values of `scores` or `value` are better. None means True, but raises
        ValueError if the values look like ranks or the columns are named like costs, times,
        errors or losses.
    rest : {"unknown", "last"}, default=None
        Whether the labels that a row omits are unknown, or tied last as in a top-k list. None
        means "last" for `orderings` and "unknown" for other targets.
    missing : str, float or list, default=()
        Words or numbers that denote an unknown position or score, such as `[0, -1]`.
    labels : str or list of str, default=()
        Label names, in the order of the columns of `Y`. With `positions` or `scores`, names that
        differ from those in the file rename the columns in order. If empty, the names in the file
        are used.
    id : str, default=None
        Column of row ids, which becomes the index and is not a feature. If None, it is the column
        named "id", a stored index such as an unnamed first column, or a column named like
        "sample_id", if there is one.
    groups : str, default=None
        Column of validation groups. It is not a feature unless it is also in `categorical`. Use
        `read_dataset` to get its values.
    time : str or False, default=None
        Column that orders the rows for forward-chaining validation, or False or "none" for no time
        order. The column remains a feature. Only `read_dataset` returns this setting.
    fold : str, default=None
        Column of predefined folds, which is not a feature. Use `read_dataset` to get its values.
    drop : str or list of str, default=()
        Columns to exclude from the features.
    categorical : str or list of str, default=()
        Columns to read as categories, without type inference or merging of spelling variants.
    header : bool, default=None
        Whether the table has a row of column names. If None, this is inferred from its first rows.
        Without a header, the columns are named "column 1", "column 2", and so on.
    sheet : str, default=None
        Name of the workbook sheet. If None, the visible sheet that contains the target is used.
    decimal : {".", ","}, default=None
        Decimal mark. If None, it is inferred from the first rows.
    encoding : str, default=None
        Encoding of a text file. If None, UTF-8, UTF-16 and Windows-1252 are detected.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_features)
        Features, indexed by the ids if the file has an id column.
    Y : DataFrame of shape (n_samples, n_labels)
        Label positions, with the index of `X`: 1 is best, equal values are tied and NaN is unknown.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous, or if a feature repeats the ranking. Messages number
        the rows as a spreadsheet does, and name parameters as command options, such as `--drop`.

    See Also
    --------
    read_dataset : Also return the scores, groups, times and folds.

    Examples
    --------
    >>> from pathlib import Path
    >>> from labelrank.io import read_table
    >>> lines = ["age,ranking", "34,tea>coffee=juice", "51,coffee>tea"]
    >>> _ = Path("drinks.csv").write_text("\\n".join(lines))
    >>> X, Y = read_table("drinks.csv")
    >>> list(X.columns)
    ['age']
    >>> Y
       coffee  juice  tea
    0     2.0    2.0  1.0
    1     1.0    NaN  2.0
    """
    options = ReadOptions(**locals())  # Must come first, while the locals are only the parameters.
    # The groups are not returned, so an inferred group column stays in X, where `fit` detects it.
    dataset = build_dataset(options, keep_inferred_groups=True)
    return dataset.X, dataset.Y


def read_dataset(
    path: str | PathLike[str],
    *,
    ranking: str | None = None,
    positions: ColumnSelector = (),
    orderings: ColumnSelector = (),
    scores: ColumnSelector = (),
    label: str | None = None,
    value: str | None = None,
    higher_is_better: bool | None = None,
    rest: Literal["unknown", "last"] | None = None,
    missing: MissingValues = (),
    labels: LabelNames = (),
    id: str | None = None,
    groups: str | None = None,
    time: str | Literal[False] | None = None,
    fold: str | None = None,
    drop: ColumnSelector = (),
    categorical: ColumnSelector = (),
    header: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a table file into a `Dataset`, which includes its scores, groups, times and folds.

    The parameters are those of `read_table`, which describes the column selectors and the
    inferred defaults in full.

    Parameters
    ----------
    path : str or path-like
        A delimited text file, a workbook, or a Parquet file or directory.
    ranking : str, default=None
        Column of rankings such as `tea>ale=juice`. The default target is the column "ranking".
    positions : str or list of str, default=()
        One column per label, with the label's position, where 1 is best.
    orderings : str or list of str, default=()
        Columns of label names: the first choice, the second choice, and so on.
    scores : str or list of str, default=()
        One column per label, with the label's score.
    label : str, default=None
        Column of label names in a long-format table. Requires `value` and an id column.
    value : str, default=None
        Column of scores in a long-format table. Requires `label`.
    higher_is_better : bool, default=None
        Whether higher scores are better. Required if the scores look like ranks or costs.
    rest : {"unknown", "last"}, default=None
        Position of omitted labels. None means "last" for `orderings`, and otherwise "unknown".
    missing : str, float or list, default=()
        Words or numbers that denote an unknown position or score.
    labels : str or list of str, default=()
        Label names, in the order of the columns of `Y`. If empty, the names in the file are used.
    id : str, default=None
        Column of row ids, which becomes the index. If None, it is inferred.
    groups : str, default=None
        Column of validation groups, returned as `Dataset.groups`. If None, an id column whose
        values repeat, such as "respondent_id", is used.
    time : str or False, default=None
        Column that orders the rows for forward-chaining validation, returned as `Dataset.time`.
        False or "none" requests shuffled folds. If None, validation uses a date column by which
        the rows are sorted, if there is one.
    fold : str, default=None
        Column of predefined folds, returned as `Dataset.folds`.
    drop : str or list of str, default=()
        Columns to exclude from the features.
    categorical : str or list of str, default=()
        Columns to read as categories, without type inference.
    header : bool, default=None
        Whether the table has a row of column names. If None, this is inferred.
    sheet : str, default=None
        Name of the workbook sheet. If None, the visible sheet that contains the target is used.
    decimal : {".", ","}, default=None
        Decimal mark. If None, it is inferred.
    encoding : str, default=None
        Encoding of a text file. If None, UTF-8, UTF-16 and Windows-1252 are detected.

    Returns
    -------
    dataset : Dataset
        The features, the positions, the validation data, and the unused columns and skipped rows.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous, or if a feature repeats the ranking.

    See Also
    --------
    read_table : Return only the features and positions.

    Examples
    --------
    >>> from pathlib import Path
    >>> from labelrank.io import read_dataset
    >>> lines = ["plate,dose,yield_a,yield_b", "p,1,12.5,80.0", "q,2,64.0,7.5"]
    >>> _ = Path("yields.csv").write_text("\\n".join(lines))
    >>> dataset = read_dataset("yields.csv", scores="yield_*", groups="plate")
    >>> dataset.scores
          a     b
    0  12.5  80.0
    1  64.0   7.5
    >>> dataset.groups.tolist()
    ['p', 'q']
    """
    options = ReadOptions(**locals())  # Must come first, while the locals are only the parameters.
    return build_dataset(options, keep_inferred_groups=False)
