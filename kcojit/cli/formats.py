"""The --format option, and printing a result as it asks."""

import argparse
from collections.abc import Callable
from json import dumps


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("text", "markdown", "json"), default="text", help="how to show the result"
    )


def print_as(
    format: str, *, text: Callable[[], str], markdown: Callable[[], str], json: Callable[[], object]
) -> None:
    if format == "json":
        print(dumps(json(), indent=2))
    else:
        print(markdown() if format == "markdown" else text())
