from tests.window_fixtures import app, chinese_font, cli, empty_clipboard  # noqa: F401
