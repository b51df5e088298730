"""The splits and budgets of a study on a user's own data."""

from typing import Any


def protocol(train: int, test: int, gpu: bool) -> dict[str, Any]:
    """From how many training and test images the data has."""
    held_out = min(test or max(train // 5, 1), 5000 if gpu else 500)
    pool = min(train if test else train - held_out, 20_000 if gpu else 1500)
    batch = max(pool // 15, 2)  # five batches then label a third of the pool
    return {
        "cycles": 4,
        "acquire": {"first": batch, "batch": batch},
        "split": {"test": held_out, "pool": max(pool, 1), "val": held_out},
    }
