"""Options that several commands share."""

import argparse

from kcojit.files import output_name


def add_revision_argument(parser: argparse._ActionsContainer) -> None:
    """The history to read. `parser` may also be a group of arguments."""
    parser.add_argument("revision", nargs="?", metavar="REV", help="default: the default branch")


def add_output_option(parser: argparse.ArgumentParser, kind: str) -> None:
    help = f"the {kind} file, gzipped if it ends in .gz; - for standard output"
    parser.add_argument("--output", required=True, type=output_name, metavar="FILE", help=help)
