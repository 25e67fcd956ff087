"""Locates the documentation pages and extracts their fenced code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

CODE_BLOCK = re.compile(r"^```(\S*) ?([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class CodeBlock(NamedTuple):
    language: str
    annotation: str  # the text after the language on the opening line, such as "output"
    text: str


def find_code_blocks(page):
    """Return the code blocks of the page with the file name `page`, in order."""
    return [CodeBlock(*groups) for groups in CODE_BLOCK.findall(PAGES[page].read_text("utf-8"))]


def extract_code(page, language):
    """Return the concatenated text of the blocks of `page` that are marked as `language`.

    Blocks marked `python` run in the test process. Python blocks marked `py` need a GPU or a
    separate process, so each has a dedicated test.
    """
    return "\n".join(block.text for block in find_code_blocks(page) if block.language == language)
