"""Entry point of `python -m labelrank`."""

from labelrank.cli import main

main(prog_name="labelrank")
