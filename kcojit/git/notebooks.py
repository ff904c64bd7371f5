"""A Jupyter notebook counts as the source of its code cells, without outputs, prose or metadata."""

import json
from typing import Any

SUFFIX = ".ipynb"
CODE_PREFIX = "code:"  # Before a notebook's blob id, it names the code in that blob.


def code_of(notebook: bytes) -> bytes:
    """The code cells in order. A file that is not a valid notebook counts as it is."""
    try:
        sources = [_source(cell) for cell in _cells(json.loads(notebook)) if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return notebook
    code = "".join(source.removesuffix("\n") + "\n" for source in sources if source)
    return code.encode(errors="replace")


def _cells(notebook: Any) -> Any:
    if "worksheets" in notebook:  # Before version 4 of the format.
        return [cell for worksheet in notebook["worksheets"] for cell in worksheet["cells"]]
    return notebook["cells"]


def _source(cell: Any) -> str:
    """A cell holds one string or a list of lines."""
    return "".join(cell.get("source") or cell.get("input") or "")
