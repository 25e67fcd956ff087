"""Sphinx extension that makes Markdown links to files outside docs/ work in the site.

Such a link, like `[example](../examples/survey.py)`, works as written on a git host. For the site,
the extension generates a page that shows the file, and redirects the link to that page.
"""

import re
from pathlib import Path

from api_reference import OUTPUT_DIRECTORY
from sphinx.application import Sphinx

PARENT_LINK = re.compile(r"\]\(\.\./(?P<path>[^)#]+?)/?(?:#[^)]*)?\)")
LEXERS = {".py": "python", ".cpp": "cpp", ".hpp": "cpp", ".cu": "cuda", ".cuh": "cuda"}


def get_page_path(path: str) -> str:
    """Return the generated page, relative to docs/, for `path` in the repository."""
    return f"{OUTPUT_DIRECTORY}/source/{path.strip('.').replace('/', '-')}.md"


def format_listing(repository: Path, file: Path) -> str:
    path, lexer = file.relative_to(repository), LEXERS.get(file.suffix, "text")
    return f"```{{literalinclude}} /../{path}\n:language: {lexer}\n```\n"


def format_page(repository: Path, path: str) -> str:
    """Return a page that shows the file `path`, or the source files of the directory `path`."""
    target = repository / path
    if path == "CHANGELOG.md":
        body = target.read_text("utf-8")
    elif target.is_dir():
        files = sorted(file for file in target.rglob("*") if file.suffix in LEXERS)
        body = f"# {path}\n" + "".join(
            f"## {file.relative_to(target)}\n{format_listing(repository, file)}" for file in files
        )
    else:
        body = f"# {path}\n{format_listing(repository, target)}"
    return f"---\norphan: true\nnosearch: true\n---\n{body}"


def write_pages(app: Sphinx) -> None:
    docs = Path(app.srcdir)
    text = "\n".join(page.read_text("utf-8") for page in docs.glob("*.md"))
    for path in set(PARENT_LINK.findall(text)):
        page = docs / get_page_path(path)
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(format_page(docs.parent, path), "utf-8")


def redirect_links(app: Sphinx, docname: str, source: list[str]) -> None:
    source[0] = PARENT_LINK.sub(lambda link: f"]({get_page_path(link['path'])})", source[0])


def setup(app: Sphinx) -> dict[str, bool]:
    # api_reference empties the output directory, so its handler must be connected first.
    app.setup_extension("api_reference")
    app.connect("config-inited", lambda app, config: write_pages(app))
    app.connect("source-read", redirect_links)
    return {"parallel_read_safe": True}
