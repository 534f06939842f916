"""Items that run side by side share their calls, and nothing else."""

import pytest

from cogeval.run.lockstep import in_lockstep, merged


def test_calls_are_merged_while_items_last():
    batches = []

    def squares(requests):
        batches.append(requests)
        return [x**2 for x in requests]

    def total(count):
        return sum(merged(squares, 10 * count + k) for k in range(count))

    assert in_lockstep(total, [2, 0, 3, 1]) == [841, 0, 2885, 100]
    assert batches == [[20, 30, 10], [21, 31], [32]]
    assert total(2) == 841


def test_a_failure_ends_all_items():
    closed = []

    def work(item):
        try:
            return 1 / merged(list, item) + merged(list, item)
        finally:
            closed.append(item)

    with pytest.raises(ZeroDivisionError):
        in_lockstep(work, [1, 0, 2])
    assert sorted(closed) == [0, 1, 2]
