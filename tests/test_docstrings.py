"""Every public name has a valid numpydoc docstring, whose examples run as doctests."""

import doctest
import inspect
import pydoc

import matplotlib.pyplot as plt
import pytest
from numpydoc.validate import validate

import labelrank

# Optional sections (extended summary, See Also), and two layouts that scikit-learn also allows:
# a summary on the opening line, and a name for a single return value.
IGNORED_CHECKS = {"ES01", "SA01", "GL01", "RT02"}


def iter_public_names(owner, prefix, names):
    for name in names:
        value, path = getattr(owner, name), f"{prefix}.{name}"
        if inspect.ismodule(value):
            yield from iter_public_names(value, path, value.__all__)
        elif callable(value) and getattr(value, "__module__", "").startswith("labelrank"):
            yield value, path
            if inspect.isclass(value):
                methods = [method for method in dir(value) if not method.startswith(("_", "set_"))]
                methods = [m for m in methods if inspect.isroutine(getattr(value, m, None))]
                yield from iter_public_names(value, path, methods)


# Keyed by object, so that an inherited method is checked once.
PUBLIC_NAMES = sorted(
    dict(iter_public_names(labelrank, "labelrank", [*labelrank.__all__, "plot"])).values()
)


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_docstring_follows_numpydoc(name):
    assert [error for error in validate(name)["errors"] if error[0] not in IGNORED_CHECKS] == []


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_docstring_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(pydoc.locate(name).__doc__, {}, name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    result = runner.run(example)
    plt.close("all")
    assert result.attempted > result.skipped
    assert result.failed == 0
