import threading

import pytest

from core.base.concurrency import WORKER_COUNT, map_items
from core.base.i18n import get_domain, get_language, override_locale

PARALLEL_ROW_COUNT = 10**7


def test_nested_map_preserves_order_with_bounded_threads():
    threads = set()

    def compute_square(number):
        threads.add(threading.current_thread())
        return number * number

    squares = map_items(
        lambda start: map_items(compute_square, range(start, start + 20), PARALLEL_ROW_COUNT),
        range(30),
        PARALLEL_ROW_COUNT,
    )
    assert squares == [[number * number for number in range(start, start + 20)] for start in range(30)]
    assert len(threads) <= WORKER_COUNT + 1


def test_worker_exception_propagates_to_caller():
    with pytest.raises(ZeroDivisionError):
        map_items(lambda number: 1 / number, range(-20, 20), PARALLEL_ROW_COUNT)


@pytest.mark.skipif(WORKER_COUNT < 2, reason="needs two pool threads")
def test_pool_threads_inherit_the_callers_locale_and_do_not_keep_it():
    def read_locales():
        # Both calls must be running at once, so at least one is on a pool thread.
        barrier = threading.Barrier(2, timeout=30)

        def read_locale(_index):
            barrier.wait()
            return get_language(), get_domain()

        return map_items(read_locale, range(2), PARALLEL_ROW_COUNT)

    default_locale = get_language(), get_domain()
    with override_locale("zh", "lending"):
        assert read_locales() == [("zh", "lending")] * 2
    assert read_locales() == [default_locale] * 2
