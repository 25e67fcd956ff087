"""Runs the code, commands and examples in the documentation, and checks their output and links."""

import ast
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

from doc_snippets import CODE_BLOCK, PAGES, ROOT, extract_code, find_code_blocks
from labelrank import datasets
from labelrank.cli import main
from labelrank.rankings import to_orderings

DECIMAL = r"-?\d+\.\d+"
# Instruction sets round differently, and training amplifies the differences.
SCORE_TOLERANCE = 0.05


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Run each test in a directory that contains only the tutorial's CSV files."""
    monkeypatch.chdir(tmp_path)
    for path in ROOT.glob("docs/*.csv"):
        shutil.copy(path, tmp_path)
    yield
    plt.close("all")


def normalize_output(output):
    """Collapse runs of spaces, and remove the timings from tables that have a seconds column."""
    output = "".join(f"{' '.join(line.split())}\n" for line in output.splitlines())
    return re.sub(rf"(± {DECIMAL}) \d+\.\d$", r"\1", output, flags=re.MULTILINE)


def assert_output_matches(actual, expected):
    """Compare all of the output, allowing SCORE_TOLERANCE in each decimal number.

    A line `...` in `expected` matches any number of lines.
    """
    actual, expected = normalize_output(actual), normalize_output(expected)
    pattern = "(?:.*\n)*?".join(
        f"({DECIMAL})".join(map(re.escape, re.split(DECIMAL, section)))
        for section in re.split(r"^\.\.\.\n", expected, flags=re.MULTILINE)
    )
    match = re.fullmatch(pattern, actual)
    assert match, f"Expected output:\n{expected}\nActual output:\n{actual}"
    expected_numbers = [float(number) for number in re.findall(DECIMAL, expected)]
    assert list(map(float, match.groups())) == pytest.approx(expected_numbers, abs=SCORE_TOLERANCE)


def run_command(command):
    """Run one command line from a page, and return its standard output."""
    program, *arguments = shlex.split(command, comments=True)
    if Path(program).name != "labelrank":
        return subprocess.check_output([program, *arguments], text=True)
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def run_example(name, capsys):
    """Run a script in examples/, and return its `description: value` lines as a dictionary."""
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    return dict(re.findall(r"^(.+): (.+)$", capsys.readouterr().out, re.MULTILINE))


def list_heading_anchors(page):
    text = CODE_BLOCK.sub("", page.read_text("utf-8"))
    headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if extract_code(page, "python")])
def test_python_blocks_print_documented_output(page, capsys):
    """A block marked `text output` shows the output of the preceding `python` block."""
    namespace, actual = {}, None
    for block in find_code_blocks(page):
        if block.language == "python":
            exec(compile(block.text, page, "exec"), namespace)
            actual = capsys.readouterr().out
        elif block.annotation == "output":
            assert_output_matches(actual, block.text)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "$ labelrank" in extract_code(page, "console")]
)
def test_console_blocks_print_documented_output(page):
    for block in find_code_blocks(page):
        if block.language == "console":
            for transcript in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
                command, expected = transcript.split("\n", 1)
                assert_output_matches(run_command(command), expected)


@pytest.mark.parametrize("page", ["README.md", "command-line.md"])
def test_shell_commands_succeed(page):
    X, Y = (frame[::5] for frame in datasets.load_example("iris"))
    X.assign(ranking=list(map(">".join, to_orderings(Y)))).to_csv("data.csv")
    X.join(90 - 10 * Y.add_prefix("yield_")).to_excel("yields.xlsx")
    X[:3].to_csv("new.csv")
    commands = re.findall(r"^\S*labelrank .*", extract_code(page, "sh"), re.MULTILINE)
    assert [command.split()[1] for command in commands] == ["evaluate", "fit", "predict"]
    for command in commands:
        run_command(command)


def test_dask_script_prints_accurate_score():
    Path("cluster.py").write_text(extract_code("scaling.md", "py"))
    output = subprocess.check_output([sys.executable, "cluster.py"], text=True)
    assert 0.9 <= float(output.removeprefix("Kendall tau: ")) <= 1


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_relative_links_resolve(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in list_heading_anchors(target)


def test_conditions_example_reduces_regret(capsys):
    output = run_example("conditions", capsys)
    model_regret, baseline_regret = (
        float(output[f"Mean regret of {name}"].removesuffix(" percentage points"))
        for name in ("AutoRanker", "ConsensusRanker")
    )
    assert 0 <= model_regret < baseline_regret / 2
    # The simulated mean yields of these ligands are 70.5, 59 and 54, and the others are below 31.
    assert output["Try first"] == "XPhos, then tBuXPhos, then SPhos"


def test_survey_example_predicts_simulated_favorites(capsys):
    output = run_example("survey", capsys)
    assert output["Ranking"] == "['coffee', 'tea', ('cocoa', 'cola', 'juice', 'water')]"
    assert 50 <= float(output["Probability of preferring coffee to tea"].removesuffix("%")) <= 75
    shortlist = ast.literal_eval(output["Shortlist with 90% coverage"])
    assert shortlist[:2] == ["coffee", "tea"]
    assert len(shortlist) < 6


def test_images_example_is_accurate_and_gamma_invariant(capsys):
    output = run_example("images", capsys)
    assert 95 <= float(output["Accuracy"].removesuffix("%")) <= 100
    assert output["Accuracy after a gamma adjustment"] == output["Accuracy"]
    assert plt.imread("kernels.png").std() > 0
    assert plt.imread("feature_maps.png").std() > 0
