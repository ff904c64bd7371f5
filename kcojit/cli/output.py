"""The --output option, and writing a result where it asks."""

import argparse
import gzip
import sys
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.files import write_through

STANDARD_OUTPUT = ("-", "/dev/stdout")


def add_output_option(parser: argparse.ArgumentParser, kind: str) -> None:
    help = f"the {kind} file, gzipped if it ends in .gz; - for standard output"
    parser.add_argument("--output", required=True, type=_output_name, metavar="FILE", help=help)


def _output_name(name: str) -> str:
    """The value of --output, checked before the long work rather than after it."""
    if name not in STANDARD_OUTPUT and (name.endswith("/") or Path(name).is_dir()):
        raise KcojitError(f"'{name}' is a folder. Give --output the name of a file.")
    return name


def write_output(name: str, text: str) -> None:
    content = text.encode()
    if name in STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
    else:
        write_through(Path(name), gzip.compress(content, mtime=0) if name.endswith(".gz") else content)
