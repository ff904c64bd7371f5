"""The shipped learner on twelve public sets: it learns from the first 70% of each, and is tested on the rest.

FOLDER holds kamei/, lapredict/ and mcintosh_kamei/; docs/accuracy/public-data.md names their sources.
"""

import argparse
from pathlib import Path

from kcojit.evaluation.evaluate import BUILT_IN, LINES_ADDED, Group, ModelSpec, evaluate
from kcojit.evaluation.tables import read_table
from kcojit.report import markdown

SETS = {
    "kamei": ("bugzilla", "columba", "jdt", "postgres"),
    "lapredict": ("gerrit", "go", "jdt", "openstack", "platform", "qt"),
    "mcintosh_kamei": ("openstack", "qt"),
}
SHIPPED, UNBALANCED = ModelSpec("ensemble", "kco"), ModelSpec("ensemble", "none")
CONTENDERS = (SHIPPED, UNBALANCED, ModelSpec("network", "kco"), ModelSpec("network", "none"))
MIN_AUC, MAX_KCO_COST, MAX_CALIBRATION_ERROR = 0.77, 0.005, 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    names = [f"{source}/{project}" for source, projects in SETS.items() for project in projects]
    results = evaluate([read_table(folder / f"{name}.csv.gz") for name in names], CONTENDERS, "holdout").sets
    means = Group("mean", results).by_model

    rows = [
        [
            name,
            *(f"{standing.measures.auc:.3f}" for standing in by_model.values()),
            f"{by_model[SHIPPED].measures.calibration_error:.3f}",
        ]
        for name, by_model in zip(
            [*names, "mean"], [*(each.by_model for each in results), means], strict=True
        )
    ]
    print(markdown.table(["AUC on", *map(str, means), "calibration error"], rows), end="\n\n")

    auc = {spec: standing.measures.auc for spec, standing in means.items()}
    cost, lead = auc[UNBALANCED] - auc[SHIPPED], auc[BUILT_IN] - auc[LINES_ADDED]
    error = means[SHIPPED].measures.calibration_error
    targets = [
        ("AUC", auc[SHIPPED], f"at least {MIN_AUC}", auc[SHIPPED] >= MIN_AUC),
        ("cost of KCO in AUC", cost, f"at most {MAX_KCO_COST}", cost <= MAX_KCO_COST),
        ("calibration error", error, f"at most {MAX_CALIBRATION_ERROR}", error <= MAX_CALIBRATION_ERROR),
        ("built-in model's AUC over lines added", lead, "above 0", lead > 0),
    ]
    for name, figure, target, is_met in targets:
        print(f"{name}: {figure:.4f}; the target, {target}, is {'met' if is_met else 'missed'}")
    return int(not all(is_met for *_, is_met in targets))


if __name__ == "__main__":
    raise SystemExit(main())
