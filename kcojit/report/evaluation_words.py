"""The sentences around an evaluation's tables."""

from kcojit.evaluation.contenders import LINES_ADDED
from kcojit.evaluation.measures import lead_margin
from kcojit.evaluation.results import Group, SetResult
from kcojit.wording import count, percent

METHODS = {
    "replay": "Replay of nightly training: each commit of the later half is scored by a model "
    "that knew only the commits and fixes of earlier days.",
    "holdout": "Holdout: one model learns from the first 70% of the commits, and is tested on the rest.",
    "10-fold": "Stratified 10-fold: each tenth is scored by a model of the other nine. "
    "It learns from later commits too, which no real model can.",
    "cross-project": "Cross-project: each set is scored by a model of each other set in turn.",
    "timewise": "Timewise: models learn from two periods, with today's labels, "
    "skip two, and are tested on the next two.",
}
LEGEND = (
    "A model is a learner and a sampler. AUC is how often a defective commit outranks a clean one (0.5 is "
    "chance), and Same-size is that among commits of similar size. F1, accuracy and MCC flag commits above "
    "the score that suited the training commits best. Calib. is the probabilities' mean error. Top 10% is "
    "the share of defects in the riskiest tenth of commits. Density is the share of balanced training "
    "values that are not zero."
)


def describe_set(result: SetResult) -> str:
    dataset = result.dataset
    first, *others = result.predictions[LINES_ADDED]
    tested = (
        f"Means of {len(others) + 1} trials"
        if others
        else f"Tested on {len(first.labels):,}, with {count(first.labels.sum(), 'known defect')}"
    )
    return f"{dataset.size}, {percent(dataset.defect_rate)} defective. {tested}."


def describe_group(group: Group) -> str:
    sets = count(len(group.sets), "set")
    return f"Mean of all {sets}." if group.name == "all" else f"Mean of {sets} with {group.name}."


def side(result: SetResult) -> str:
    return "behind" if result.lead < 0 else "ahead of"


def verdict(result: SetResult) -> str:
    """Whether the first model ranks better than lines added, and whether chance could explain that."""
    sentence = f"'{result.first}' is {abs(result.lead):.3f} AUC {side(result)} lines added alone"
    first, *others = result.predictions[result.first]
    if others:
        return f"{sentence}."
    margin = lead_margin(first)
    judgement = "more than chance explains" if abs(result.lead) > margin else "which may be chance"
    return f"{sentence}, {judgement} (95% margin: {margin:.3f})."
