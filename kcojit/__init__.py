"""Tells which commits are likely to hide a defect and, when tests fail, where it is."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kcojit.risk.kco import KCO

__all__ = ["KCO"]
__version__ = "0.3.0"


def __getattr__(name: str) -> "type[KCO]":
    # Every command imports this package, and scikit-learn takes seconds to load.
    if name != "KCO":
        raise AttributeError(f"module 'kcojit' has no attribute '{name}'")
    from kcojit.risk.kco import KCO

    return KCO
