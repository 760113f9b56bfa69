import threading

import pytest

from tests.window_fixtures import app, chinese_font, cli, empty_clipboard  # noqa: F401


@pytest.fixture
def block_function(app, monkeypatch):  # noqa: F811
    """A function that patches `owner.name` to block until the event that it returns is set."""
    release_event = threading.Event()

    def patch(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kwargs: release_event.wait(60) and original(*args, **kwargs))
        return release_event

    yield patch
    release_event.set()
