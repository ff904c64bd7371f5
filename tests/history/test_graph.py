import random

from kcojit.git.commits import Commit
from kcojit.history.graph import CommitGraph


def test_ancestors_are_exact_while_an_old_branch_stays_unmerged():
    chance = random.Random(0)
    ids = [f"{number:016x}" for number in range(400)]
    graph = CommitGraph()
    graph.add(Commit(ids[0], (), 0, "dev", ""))
    graph.add(Commit(ids[1], (), 0, "dev", ""))
    expected = [set(), set()]
    for position in range(2, len(ids)):
        recent = range(max(position - 8, 1), position)
        parents = set(chance.choices(recent, k=chance.choice([1, 1, 2])))
        graph.add(Commit(ids[position], tuple(ids[parent] for parent in parents), 0, "dev", ""))
        expected.append(parents.union(*(expected[parent] for parent in parents)))

    for position in chance.sample(range(len(ids)), len(ids)):
        assert set(filter(graph.ancestors(position).has, range(len(ids)))) == expected[position]
        with_child = graph.ancestors_of_child([position])
        assert set(filter(with_child.has, range(len(ids)))) == expected[position] | {position}
