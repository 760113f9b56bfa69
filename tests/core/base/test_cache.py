from core.base.cache import LruCache


def test_least_recently_used_entry_is_evicted_first():
    cache, computed = LruCache(4, len), []
    for key in ("aa", "bb", "aa", "c", "aa", "bb"):
        assert cache.get_or_compute(key, lambda key=key: computed.append(key) or key) == key
    assert computed == ["aa", "bb", "c", "bb"]
