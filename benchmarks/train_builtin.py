"""Fit the built-in model to public repositories: python benchmarks/train_builtin.py CLONE@COMMIT...

docs/architecture.md lists those behind the shipped model.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from kcojit.git.repository import Repository
from kcojit.history.metrics import Metrics
from kcojit.history.mining import mine
from kcojit.risk import model_file
from kcojit.risk.model import ScoreDistribution
from kcojit.risk.model_file import dump_scorer
from kcojit.risk.predictor import Curve, Predictor
from kcojit.risk.samples import Samples, samples_of

# No count of commits or authors: a young repository's are like no mature project's.
FEATURES = ("new_code", "fix_density", "fix", "tidying")
MATURE = 0.7  # Later commits have had too little time to show their defects.


def mature_samples(clone: str) -> Samples:
    path, _, revision = clone.partition("@")
    repository = Repository.discover(Path(path))
    samples = samples_of(mine(repository, revision))
    return samples[: int((samples.maturity() >= MATURE).sum())]


def main(clones: list[str]) -> None:
    projects = [mature_samples(clone) for clone in clones]
    columns = {
        name: np.concatenate([project.columns[name] for project in projects]) for name in Metrics._fields
    }
    inputs = np.column_stack([np.log1p(columns[name]) for name in FEATURES])
    labels = np.concatenate([project.labels for project in projects])
    weights = np.concatenate([np.full(len(project), len(project) ** -0.5) for project in projects])
    fitted = LogisticRegression().fit(inputs, labels, sample_weight=weights / weights.mean())
    curves = {
        name: Curve([0.0, float(most)], [0.0, float(most * slope)])
        for name, most, slope in zip(FEATURES, inputs.max(axis=0), fitted.coef_[0], strict=True)
    }
    predictor = Predictor(float(fitted.intercept_[0]), curves)
    scorer = dump_scorer(predictor, ScoreDistribution.of(predictor, columns, is_local=False))
    model_file.BUILTIN_PATH.write_text(json.dumps(scorer) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
