"""A thread-safe LRU cache with a size limit."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable


class LruCache[K: Hashable, V]:
    """Evict the least recently used values when the sum of `get_size` over all values exceeds `capacity`."""

    def __init__(self, capacity: int, get_size: Callable[[V], int]) -> None:
        self._capacity, self._get_size = capacity, get_size
        self._values: OrderedDict[K, V] = OrderedDict()
        self._total_size = 0
        self._lock = threading.Lock()

    def get_or_compute(self, key: K, compute: Callable[[], V]) -> V:
        """Return the cached value for `key`, or compute and cache it.

        Two threads may both call `compute`, but both receive the same value.
        """
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = compute()
        with self._lock:
            if key in self._values:
                return self._values[key]
            self._values[key] = value
            self._total_size += self._get_size(value)
            while self._total_size > self._capacity:
                self._total_size -= self._get_size(self._values.popitem(last=False)[1])
        return value
