"""A private X display, driven externally with real pointer and key events. Linux only."""

import os
import subprocess
import time
from contextlib import contextmanager

from scripts.environment import require_programs


def wait_until(condition, timeout=90):
    """Poll `condition` until it returns a true value and return that, or fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition was still false after timeout={timeout} seconds"
        time.sleep(0.005)
    return result


class Desktop:
    def __init__(self, display):
        self.display = display

    def run_xdotool(self, *arguments):
        command, environment = ["xdotool", *map(str, arguments)], os.environ | {"DISPLAY": self.display}
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout.strip()

    def activate_window(self, title):
        """Wait for a window whose title matches `title` and give it keyboard focus, which Wine does not restore."""
        (window_id, *_others) = wait_until(lambda: self.run_xdotool("search", "--onlyvisible", "--name", title)).split()
        time.sleep(1)
        self.run_xdotool("windowactivate", window_id, "sleep", 0.3)

    def press_keys(self, *keys):
        self.run_xdotool("key", "--delay", 100, *keys)

    def enter_text(self, text):
        self.press_keys("Home", "shift+End")
        self.run_xdotool("type", "--delay", 20, text)
        self.press_keys("Return")


@contextmanager
def start_desktop():
    """Start Xvfb and a window manager, and yield their `Desktop`."""
    require_programs("xvfb-run", "openbox", "xdotool")
    xvfb_command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1366x768x24"]
    with subprocess.Popen(xvfb_command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        virtual_desktop = Desktop(f":{server.stdout.readline().strip()}")
        with subprocess.Popen(
            ["openbox"],
            env=os.environ | {"DISPLAY": virtual_desktop.display},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ):
            try:
                wait_until(lambda: virtual_desktop.run_xdotool("get_num_desktops"))
                yield virtual_desktop
            finally:
                server.terminate()
