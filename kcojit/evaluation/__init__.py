"""Measuring samplers and learners on commits that they have not seen.

The names are here so that --help can list them without loading scikit-learn.
"""

from enum import StrEnum


class ProtocolName(StrEnum):
    REPLAY = "replay"
    HOLDOUT = "holdout"
    TEN_FOLD = "10-fold"
    CROSS_PROJECT = "cross-project"
    TIMEWISE = "timewise"


class ExtraSamplerName(StrEnum):
    """The samplers that can be evaluated, but not used by `train`."""

    UNDERSAMPLING = "undersampling"
    SMOTE = "smote"
    BORDERLINE_SMOTE = "borderline-smote"
    ADASYN = "adasyn"
    MAHAKIL = "mahakil"
    MWMOTE = "mwmote"
    ORB = "orb"
