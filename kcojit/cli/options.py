"""Options that several commands share."""

import argparse


def add_revision_argument(parser: argparse._ActionsContainer) -> None:
    """The history to read. `parser` may also be a group of arguments."""
    parser.add_argument("revision", nargs="?", metavar="REV", help="default: the default branch")
