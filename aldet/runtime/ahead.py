"""Work on other threads, so that the main one can keep a GPU busy."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def ahead[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], lead: int, threads: int = 1
) -> Iterator[Result]:
    """Like `map`, with work begun on the next `lead` items. Those are drawn by the caller."""
    begun: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            begun.append(pool.submit(work, item))
            if len(begun) > lead:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()


def batches_ahead[Item, Result](
    work: Callable[[Item], Result], batches: list[list[Item]], threads: int
) -> Iterator[list[Result]]:
    """Each batch's results, while the threads work on the next batch."""
    items = (item for batch in batches for item in batch)
    results = ahead(work, items, max(map(len, batches), default=0), threads)
    return ([next(results) for _ in batch] for batch in batches)
