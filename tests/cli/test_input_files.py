"""Tests of the commands on realistic files: groups, dates, units, summary rows and long format.

"consensus" is the baseline model, which predicts one ranking for all rows. A shortlist is a
predicted set of labels that contains the best label with the probability `--coverage`.
"""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import labelrank as lr
from labelrank.cli import main
from labelrank.io.tables import _new_rows

LABELS = np.array(["coffee", "juice", "tea", "water"])


def format_rankings(scores):
    """Return a string such as `tea>coffee>juice>water` for each row of `scores`."""
    return list(map(">".join, LABELS[np.argsort(-scores, axis=1)]))


# Used only at import time, so that the data does not depend on which tests run.
_rng = np.random.default_rng(0)
HUMIDITY = _rng.integers(5, 96, 120)
CITY = _rng.choice(["Lyon", "Porto", "Zürich"], 120)
RANDOM_RANKINGS = np.array(format_rankings(_rng.random((200, 4))))
TRAINING_TABLE = pd.DataFrame(
    {
        "id": range(120),
        "humidity": [f"{value}%" for value in HUMIDITY],
        "city": CITY,
        "date": pd.date_range("2023", periods=120, freq="3D").strftime("%d/%m/%Y"),
        "ranking": format_rankings(
            np.c_[2 * (CITY == "Zürich"), 1 - HUMIDITY / 100, [0.6] * 120, HUMIDITY / 100]
        ),
    }
)

# Tables in which related rows have the same random ranking, so that shuffled folds would leak it.
# Each key is part of the expected description of the split.
_respondents = np.arange(120) // 4
_duplicated_rows = np.arange(80) % 40
NOISE_TABLES = {
    "groups of 'respondent_id'": {
        "respondent_id": [f"P{i}" for i in _respondents],
        "age": _rng.permutation(60)[_respondents],
        "temperature": _rng.random(120),
        "ranking": RANDOM_RANKINGS[_respondents],
    },
    "copies of a row (40)": {
        "x": _rng.random(40)[_duplicated_rows],
        "ranking": RANDOM_RANKINGS[_duplicated_rows],
    },
    "in the order of 'date'": {
        "date": pd.date_range("2024", periods=200),
        "ranking": RANDOM_RANKINGS[np.arange(200) // 5],
    },
}


def run_cli(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def evaluate_table(table, options):
    """Return the parsed output of `labelrank evaluate --json` for the DataFrame `table`."""
    table.to_csv("table.csv", index=False)
    return json.loads(run_cli(f"evaluate table.csv --json {options}").stdout)


def predict_lines(*lines):
    """Write `lines` below a header to new.csv, and run `labelrank predict` with model.lrk."""
    Path("new.csv").write_text("\n".join(["id,humidity,city,date", *lines]), "utf-8")
    return run_cli("predict model.lrk new.csv")


def parse_confidences(result):
    return [float(line.split(",")[-1]) for line in result.stdout.splitlines()[1:]]


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _fit_model():
    """Write TRAINING_TABLE to train.csv, and a model fitted on it to model.lrk."""
    TRAINING_TABLE.to_csv("train.csv", index=False)
    assert run_cli("fit train.csv -o model.lrk").exit_code == 0


@pytest.mark.parametrize(("expected_split", "columns"), NOISE_TABLES.items(), ids=NOISE_TABLES)
def test_no_model_beats_consensus_on_noise(expected_split, columns):
    results = evaluate_table(pd.DataFrame(columns), "--model auto --model forest")
    assert expected_split in results["split"]
    assert not any(model["beats_consensus"] for model in results["models"].values())


def test_time_and_fold_options_select_split():
    table = pd.DataFrame(NOISE_TABLES["in the order of 'date'"])
    results = evaluate_table(table, "--model forest --time none")
    assert results["split"] == "shuffled rows"
    assert results["models"]["forest"]["beats_consensus"] is True

    results = evaluate_table(table.sample(frac=1, random_state=0), "--model forest --time DATE")
    assert results["split"] == "forward chaining by 'date'"
    assert results["models"]["forest"]["beats_consensus"] is False

    results = evaluate_table(table.assign(part=np.arange(200) % 3), "--model forest --fold part")
    assert (results["split"], results["folds"]) == ("the given folds of 'part'", 3)
    assert results["unused_columns"] == {"part": "folds"}


def test_shortlists_are_calibrated_for_unseen_groups():
    rng = np.random.default_rng(1)
    respondents = np.arange(800) // 4
    table = pd.DataFrame({"respondent_id": respondents, "age": rng.random(200)[respondents]})
    table.assign(visit=np.arange(800) % 4, ranking=RANDOM_RANKINGS[respondents]).to_csv("table.csv")
    run_cli("fit table.csv -o model.lrk --coverage 0.9 --model forest")
    X_new = pd.DataFrame({"age": rng.random(500), "visit": 0})
    shortlists = lr.io.load("model.lrk").predict_set(X_new)
    # The rankings are random, so 90% coverage requires about 90% of the labels.
    assert np.mean(list(map(len, shortlists))) / len(LABELS) > 0.8


@pytest.mark.parametrize("command", ["evaluate table.csv", "fit table.csv -o model.lrk"])
def test_dataset_summary_lists_every_column_and_skipped_row(command, tmp_path):
    table = TRAINING_TABLE.assign(
        price=[f"${value}.50" for value in HUMIDITY],
        note=RANDOM_RANKINGS[:120],
        site="A",
        spare=None,
        remark=[f"remark {i}" for i in range(120)],
    )
    text = f"Title\n{table.to_csv(index=False)}\nTotal{',' * 9}\n"
    (tmp_path / "table.csv").write_text(text, "utf-8")
    output_lines = run_cli(f"{command} --model linear --drop note").stdout.splitlines()
    for expected_line in [
        "  number in %: 'humidity'",
        "  category, 3 values: 'city'",
        "  date, day first: 'date'",
        "  number in $: 'price'",
        "  id: 'id'",
        "  dropped: 'note'",
        "  constant: 'site'",
        "  empty: 'spare'",
        "  text with too many distinct values: 'remark'",
        "skipped row 1: above the table",
        "skipped row 123: empty",
        "skipped row 124: the summary 'Total'",
        "split: forward chaining, because the rows are in the order of 'date'",
    ]:
        assert expected_line in output_lines


@pytest.mark.usefixtures("_fit_model")
def test_predict_uses_date_format_and_units_of_training_file():
    assert predict_lines("1,10%,Lyon,05/03/2023").exit_code == 0
    (X,) = _new_rows.NewRowReader("new.csv", lr.io.load("model.lrk")._schema, 4)
    assert (X["date"].dt.month.item(), X["humidity"].item()) == (3, 0.1)

    for value in 10, 1:
        result = predict_lines(f"1,{value},Lyon,15/03/2023")
        assert f"'humidity': '{value}' has no %" in result.stderr
    pd.read_csv("new.csv").assign(humidity=10).to_excel("new.xlsx")
    result = run_cli("predict model.lrk new.xlsx")
    assert "'10' has no %, unlike the training values. Write '10%'" in result.stderr


@pytest.mark.usefixtures("_fit_model")
def test_unknown_cells_are_reported_and_lower_confidence():
    result = predict_lines(
        "1,90%,Zurich,15/03/2023", "2,90%,Zürich,15/03/2023", "3,,,", "4,5%,Zurich,"
    )
    assert "in 2 rows: 'Zurich' (nearest: 'Zürich')" in result.stderr
    assert "Every feature is empty in 1 row" in result.stderr
    unseen_city_confidence, known_city_confidence, empty_row_confidence, _ = parse_confidences(
        result
    )
    assert unseen_city_confidence < 0.9 < known_city_confidence

    run_cli("fit train.csv -o model.lrk --model consensus")
    (consensus_confidence,) = parse_confidences(predict_lines("3,,,"))
    assert empty_row_confidence == pytest.approx(consensus_confidence, abs=0.05)


@pytest.mark.usefixtures("_fit_model")
@pytest.mark.parametrize("row_count", [1, 205, 250])
def test_last_row_is_skipped_only_if_it_is_a_summary(monkeypatch, row_count):
    monkeypatch.setattr(_new_rows, "_CHUNK_CELLS", 1)
    lines = [f"s{i},10%,Lyon,15/03/2023" for i in range(row_count)]
    assert predict_lines(*lines, "Total,10%,Lyon,15/03/2023").stdout.count("\n") == row_count + 2
    if row_count > 1:
        result = predict_lines(*lines, f"Total,{10 * row_count}%,,")
        assert result.stdout.count("\n") == row_count + 1
        assert result.stderr == f"skipped row {row_count + 2}: the summary 'Total'\n"


def test_predict_writes_one_row_per_id_for_long_format(monkeypatch):
    monkeypatch.setattr(_new_rows, "_CHUNK_CELLS", 1)
    wide_table = pd.DataFrame(
        {"id": range(40), "x": range(40), "a": np.arange(40.0), "b": 20.25, "c": 9.5}
    )
    long_table = wide_table.melt(["id", "x"], var_name="label")
    # Only the first line of each id has the feature value.
    long_table["x"] = long_table["x"].where(long_table["label"] == "a")
    long_table.to_csv("long.csv", index=False)
    wide_table.to_csv("wide.csv", index=False)
    run_cli("fit long.csv --id id --label label --value value -o model.lrk --model forest")
    actual = run_cli("predict model.lrk long.csv").stdout
    assert actual.count("\n") == 41
    assert actual == run_cli("predict model.lrk wide.csv").stdout


@pytest.mark.usefixtures("_fit_model")
@pytest.mark.parametrize(
    "command",
    [
        "fit train.csv --model linear -o other.csv",
        "evaluate train.csv --model linear --report other.csv",
        "predict model.lrk train.csv -o other.csv",
        "predict model.lrk train.csv -o other.lrk",
    ],
)
def test_command_overwrites_only_its_previous_output(command, tmp_path):
    (tmp_path / "train.csv").copy(tmp_path / "other.csv")
    (tmp_path / "model.lrk").copy(tmp_path / "other.lrk")
    output_path = tmp_path / command.split()[-1]
    original_content = output_path.read_bytes()
    assert "is not an output of this command" in run_cli(command).stderr
    assert output_path.read_bytes() == original_content

    output_path.unlink()
    assert [run_cli(command).exit_code for _ in range(2)] == [0, 0]


def test_sigterm_removes_partial_output_file(tmp_path):
    script = """
import time
from labelrank.io._output import atomic_write
with atomic_write("out.csv"):
    print(flush=True)
    while True:
        time.sleep(0.01)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()  # Wait until the temporary file is open.
        temporary_files = list(tmp_path.glob(".*.part"))
        process.terminate()
    assert len(temporary_files) == 1
    assert (process.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])
