"""Tests of the output, options and error reporting of each command.

"consensus" is the baseline model, which predicts one ranking for all rows. A shortlist is a
predicted set of labels that contains the best label with the probability `--coverage`.
"""

import base64
import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

import labelrank as lr
from data.saved_models import MODEL_DIRECTORY
from labelrank.cli import main
from labelrank.cli._models import MODEL_FACTORIES
from labelrank.io.tables import _new_rows
from labelrank.rankings import to_orderings

X, Y = lr.datasets.load_example("wine")
SAVED_MODEL_DIRECTORY = MODEL_DIRECTORY / "format1"


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def run_evaluate_json(*arguments):
    return json.loads(run_cli("evaluate", "--json", *arguments).stdout)


def run_predict_csv(*arguments):
    """Return the output of `labelrank predict` as a list of rows, starting with the header."""
    return list(csv.reader(io.StringIO(run_cli("predict", *arguments).stdout)))


def write_lines(path, *lines):
    Path(path).write_text("\n".join(lines), "utf-8")


@pytest.fixture(autouse=True)
def _use_directory_with_wine_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(ranking=list(map(">".join, to_orderings(Y)))).to_csv("wine.csv")


def test_demo_prints_predictions():
    assert "predicted setosa > versicolor > virginica" in run_cli("demo").stdout


def test_info_prints_version_and_instruction_set():
    assert f"labelrank {lr.__version__}\ninstructions: " in run_cli("info").stdout


def test_every_option_has_help_sentence():
    for command in main.commands.values():
        for option in command.params:
            if isinstance(option, click.Option):
                assert re.fullmatch(r"[A-Z].+\.", option.help or ""), option.opts


def test_evaluate_is_reproducible_and_beats_consensus():
    results, repeated_results, reseeded_results = (
        run_evaluate_json("wine.csv", "--folds", 3, *seed_option)
        for seed_option in ([], [], ["--seed", 1])
    )
    assert (results["rows"], len(results["features"]), results["folds"]) == (178, 13, 3)
    auto, consensus = results["models"].values()
    tau = auto["kendall_tau"]
    assert tau > 0.9
    assert consensus["kendall_tau"] < 0.5
    assert auto["gain"] == pytest.approx(tau - consensus["kendall_tau"])
    assert auto["beats_consensus"] is True
    assert repeated_results["models"]["auto"]["kendall_tau"] == tau
    assert reseeded_results["models"]["auto"]["kendall_tau"] != tau


@pytest.mark.parametrize("name", MODEL_FACTORIES)
def test_model_supports_evaluate_fit_and_predict(name):
    results = run_evaluate_json("wine.csv", "--folds", 2, "--model", name)
    assert results["models"][name]["kendall_tau"] > (0.2 if name == "consensus" else 0.8)
    assert "Saved" in run_cli("fit", "wine.csv", "-o", "model.lrk", "--model", name).stdout

    header, *rows = run_predict_csv("model.lrk", "wine.csv")
    orderings = lr.io.load("model.lrk").predict_orderings(X)
    expected = [[str(index), ">".join(ordering)] for index, ordering in enumerate(orderings)]
    assert header == ["id", "ranking", "confidence"]
    assert [row[:2] for row in rows] == expected


def test_evaluate_prints_columns_metrics_and_summary():
    X.join(Y.sample(frac=1, random_state=0, ignore_index=True) * 2.5).to_csv("noise.csv")
    options = "--scores", "class_*", "--lower-is-better", "--drop", "ash,Hue", "--model", "mmdt"
    output = run_cli("evaluate", "noise.csv", *options).stdout
    assert "features (11):\n  number: 'alcohol'" in output
    assert "  dropped: 'ash', 'hue'" in output
    assert "scores: lower is better" in output
    assert re.search(r"top-1 +regret +seconds\nmmdt .*\nconsensus ", output)
    assert "No model is shown to beat the consensus" in output


def test_evaluate_reports_regret_in_score_units():
    write_lines("train.csv", "x,a,b", *["1,10,30"] * 3, "1,50,10")
    results = run_evaluate_json("train.csv", "--scores", "a,b", "--model", "consensus")
    assert results["models"]["consensus"]["regret"] == 10


def test_predict_parses_columns_with_training_types():
    training_lines = [
        f"s{i},{'Köln' if i % 2 else '007'},{i}.5,2024-01-{i + 1:02},{'a>b' if i % 2 else 'b>a'}"
        for i in range(20)
    ]
    write_lines("train.csv", "Sample,site,dose,day,ranking", *training_lines)
    options = "--id", "sample", "--categorical", "site", "--model", "mmdt"
    run_cli("fit", "train.csv", "-o", "model.lrk", *options)

    # The delimiter, column order, letter case, decimal separator and date format all differ.
    write_lines(
        "new.csv",
        "Next week",
        "",
        "DAY;note;Dose;SITE;sample",
        "31.01.2024;x;1,5;007;0042",
        "",
        ";;;KÖLN ;",
    )
    expected = [["sample", "ranking"], ["0042", "b>a"], ["", "a>b"]]
    assert run_predict_csv("model.lrk", "new.csv", "--no-confidence") == expected

    write_lines("new.csv", "site,dose,day")
    assert run_cli("predict", "model.lrk", "new.csv").stdout == "ranking,confidence\n"


def test_predict_matches_columns_by_index_for_model_fitted_on_array():
    model = lr.LinearRanker(random_state=0).fit(X.to_numpy(), Y.to_numpy())
    lr.io.save(model, "model.lrk")
    np.savetxt("new.csv", X[:3], delimiter=",")
    _, *rows = run_predict_csv("model.lrk", "new.csv")
    orderings = model.predict_orderings(X[:3].to_numpy())
    assert [row[0] for row in rows] == [">".join(map(str, ordering)) for ordering in orderings]


def test_predict_writes_ties_confidence_and_shortlist():
    write_lines("train.csv", "x,ranking", *["1,a>b=c"] * 70, *["1,b>a=c"] * 30)
    run_cli("fit", "train.csv", "-o", "model.lrk", "--allow-ties", "--coverage", 0.5)
    header, (ranking, confidence, shortlist), *_ = run_predict_csv("model.lrk", "train.csv")
    assert (header, ranking, shortlist) == (["ranking", "confidence", "shortlist"], "a>b=c", "a")
    # P(a > b) is 0.7, and P(a > c) is 0.85 because a tie counts as half.
    assert float(confidence) == pytest.approx((0.7 + 0.85) / 2, abs=0.05)


def test_predict_escapes_spreadsheet_formulas():
    write_lines("train.csv", "@who,x,=cmd,+b", "=1+1,1,9.5,1", "-5,2,9.5,1", "\t-x,3,9.5,1")
    run_cli("fit", "train.csv", "-o", "model.lrk", "--id", "@who", "--scores", "last:2")
    header, *rows = run_predict_csv("model.lrk", "train.csv", "--no-confidence")
    assert header == ["'@who", "ranking", "'=cmd", "'+b"]
    assert rows == [[row_id, "'=cmd>+b", "1", "2"] for row_id in ("'=1+1", "-5", "'\t-x")]


@pytest.mark.parametrize(
    ("path", "write_method"),
    [("new.csv", "to_csv"), ("new.xlsx", "to_excel"), ("new.parquet", "to_parquet")],
)
def test_predict_output_is_independent_of_chunk_size(path, write_method, monkeypatch):
    run_cli("fit", "wine.csv", "-o", "model.lrk", "--model", "forest")
    expected = run_cli("predict", "model.lrk", "wine.csv").stdout
    getattr(X.rename_axis("id"), write_method)(path)
    monkeypatch.setattr(_new_rows, "_CHUNK_CELLS", 1)
    chunks = _new_rows.NewRowReader(path, lr.io.load("model.lrk")._schema, 3)
    assert list(map(len, chunks)) == [100, 78]
    assert run_cli("predict", "model.lrk", path).stdout == expected


def test_predict_error_in_later_chunk_preserves_existing_output(tmp_path, monkeypatch):
    monkeypatch.setattr(_new_rows, "_CHUNK_CELLS", 1)
    write_lines("new.csv", "dose,city", *["1,Lyon"] * 300, "much,Oslo")
    write_lines("out.csv", "previous output")
    result = run_cli("predict", SAVED_MODEL_DIRECTORY / "forest.lrk", "new.csv", "-o", "out.csv")
    assert result.stderr.startswith("Error: Row 302, column 'dose': 'much' is not a number")
    assert (tmp_path / "out.csv").read_text() == "previous output"
    assert {path.name for path in tmp_path.iterdir()} == {"wine.csv", "new.csv", "out.csv"}


def test_predict_reads_from_pipe():
    model_path = SAVED_MODEL_DIRECTORY / "ibl.lrk"
    command = sys.executable, "-m", "labelrank", "predict", model_path, "/dev/stdin"
    result = subprocess.run(command, input=b"dose,city\n0,Lyon\n", capture_output=True, check=True)
    assert result.stdout.startswith(b"ranking,confidence\ncoffee>juice>tea,")


def test_report_is_self_contained_and_escapes_names(tmp_path):
    label_names = ["<script>alert(1)</script>", r"$\bad$", "茶"]
    X.iloc[:, :3].join(Y.set_axis(label_names, axis=1)).to_csv("<b>.csv")
    options = "--positions", "last:3", "--model", "ibl", "--report", "report.html"
    assert run_cli("evaluate", "<b>.csv", *options).stderr == ""

    document = (tmp_path / "report.html").read_text("utf-8")
    assert "ibl beats the consensus" in document
    urls = re.findall(r'(?:src|href)="(.*?)"', document)
    svg_images = [
        base64.b64decode(url.removeprefix("data:image/svg+xml;base64,")).decode() for url in urls
    ]
    assert len(svg_images) == 4
    assert not re.search("<script|<b>", document + "".join(svg_images))
    assert all(name in svg_images[2] for name in ("&lt;script", *label_names[1:]))


@pytest.mark.parametrize(
    ("command", "exit_code", "message"),
    [
        ("evaluate wine.csv --drop colour", 1, "There is no column 'colour'"),
        ("evaluate wine.csv --model pnn --time-limit 5", 1, "requires --model auto, got .* pnn"),
        ("evaluate wine.csv --folds 3 --fold ash", 1, "--folds cannot be combined with --fold"),
        ("evaluate wine.csv --device cuda:999", 1, "CUDA"),
        ("evaluate wine.csv --report absent/report.html", 1, "directory 'absent' does not exist"),
        ("evaluate wine.csv --encoding klingon", 1, "not text in klingon"),
        ("evaluate absent.csv", 2, "'FILE': .* does not exist"),
        ("--bad", 2, "No such option"),
        ("fit wine.csv", 2, "Missing option"),
        ("fit wine.csv -o ./wine.csv", 1, "'wine.csv' is also an input"),
        ("predict wine.csv wine.csv", 1, "not a labelrank model"),
        ("predict {models}/forest.lrk wine.csv", 1, "lacks 'dose', 'city'"),
        ("predict {models}/forest.lrk wine.csv -o out.xlsx", 1, "written as CSV"),
        ("predict {models}/images.lrk wine.csv", 1, "must be a ranker, got an image classifier"),
    ],
)
def test_error_is_printed_as_one_line(command, exit_code, message):
    result = run_cli(*(word.format(models=SAVED_MODEL_DIRECTORY) for word in command.split()))
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (exit_code, "", 1)
    assert re.match(f"Error: .*{message}", result.stderr)


def test_warning_from_every_fold_is_printed_once():
    labels = "class_0,class_1,class_2,spare"
    result = run_cli("evaluate", "wine.csv", "--model", "consensus", "--labels", labels)
    expected = "Warning: No training row ranks 'spare', so its predicted position is arbitrary.\n"
    assert result.stderr == expected
