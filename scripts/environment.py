"""Makes `.venv` from pinned versions, sees to what Qt needs from the system, and runs Python in it.

Usage: environment.py {app,dev,peers} [PYTHON ARGUMENTS]. It needs only the standard library, and
any Python from 3.10 can start it.
"""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The version that bundles are built with, and the oldest that is supported.
PINNED_VERSION_TEXT = (ROOT / ".python-version").read_text().strip()
PINNED_VERSION = tuple(map(int, PINNED_VERSION_TEXT.split(".")))
VENV = ROOT / os.environ.get("SCORELENS_VENV", ".venv")
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# Maps each shared library that Qt needs to its (Debian, Fedora) package names.
SYSTEM_LIBRARIES = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libfontconfig.so.1": ("fontconfig", "fontconfig"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
}
BUNDLED_FONT = ("fonts-wqy-microhei", "wqy-microhei-fonts")
FONTS = {
    ("Liberation Sans", "Noto Sans"): ("fonts-liberation", "liberation-sans-fonts"),
    ("WenQuanYi Micro Hei", "Noto Sans CJK SC"): BUNDLED_FONT,
}
# The programs needed to build and test a bundle, with their (Debian, Fedora) package names.
PROGRAMS = {
    "objdump": ("binutils", "binutils"),
    "openbox": ("openbox", "openbox"),
    "wine": ("wine wine64", "wine"),
    "xauth": ("xauth", "xorg-x11-xauth"),
    "xdotool": ("xdotool", "xdotool"),
    "xvfb-run": ("xvfb", "xorg-x11-server-Xvfb"),
}


def print_status(message: str) -> None:
    # stdout is reserved for the launched program, which may print JSON.
    print(message, file=sys.stderr)


def run_command(*command: str | Path) -> bool:
    """Run `command` with its output redirected to stderr, and return True if it exits with status 0."""
    return subprocess.run(command, stdout=sys.stderr, stdin=subprocess.DEVNULL).returncode == 0


def can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def has_font(family: str) -> bool:
    return bool(shutil.which("fc-list")) and run_command("fc-list", "-q", family)


def install_system_packages(packages: list[tuple[str, str]]) -> None:
    """Install `packages`, given as (Debian, Fedora) name pairs, or print the command to run if that fails."""
    if not packages:
        return
    debian_names, fedora_names = (" ".join(names).split() for names in zip(*packages, strict=True))
    if shutil.which("dnf"):
        commands = [["dnf", "install", "-y", *fedora_names]]
    else:
        commands = [["apt-get", "update", "-qq"], ["apt-get", "install", "-y", "-qq", *debian_names]]
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    can_install = all(shutil.which(program) for program in (commands[0][0], *sudo[:1]))
    if not (can_install and all(run_command(*sudo, *command) for command in commands)):
        print_status("Scorelens needs some system packages. Install them with:")
        print_status("    " + " && ".join(f"sudo {' '.join(command)}" for command in commands))


def require_programs(*programs: str) -> None:
    """Install the missing `programs` (keys of `PROGRAMS`), and exit with status 1 if any is still missing."""
    install_system_packages([PROGRAMS[program] for program in programs if not shutil.which(program)])
    if not all(map(shutil.which, programs)):
        sys.exit(1)


def get_python_version(*command: str | Path) -> tuple[int, ...] | None:
    """Return the major and minor version of the interpreter that `command` starts, or None if it does not start."""
    if not shutil.which(command[0]):
        return None
    query = "import sys; print('%d %d' % sys.version_info[:2])"
    process = subprocess.run([*command, "-c", query], capture_output=True, text=True)
    return tuple(map(int, process.stdout.split())) or None


def select_interpreter() -> list[str]:
    """Return the command for $PYTHON if it is set, else for `PINNED_VERSION` if it is installed, else for this one."""
    if "PYTHON" in os.environ or sys.version_info[:2] == PINNED_VERSION:
        return [sys.executable]
    command = ["py", f"-{PINNED_VERSION_TEXT}"] if os.name == "nt" else [f"python{PINNED_VERSION_TEXT}"]
    return command if get_python_version(*command) == PINNED_VERSION else [sys.executable]


def create_environment() -> None:
    """Create `VENV`, unless it already runs the selected interpreter's version. Any other version's is deleted."""
    interpreter = select_interpreter()
    version = get_python_version(*interpreter) or ()
    if version < PINNED_VERSION:
        sys.exit(f"Scorelens needs Python {PINNED_VERSION_TEXT} or newer.")
    if get_python_version(PYTHON) == version:
        return
    # --clear empties the directory, so $SCORELENS_VENV must not name one that holds anything else.
    if any(VENV.glob("*")) and not (VENV / "pyvenv.cfg").exists():
        sys.exit(f"{VENV} exists and is not a virtual environment.")
    command = [*interpreter, "-m", "venv", "--clear", str(VENV)]
    if run_command(*command):
        return
    if sys.platform == "linux":
        # Debian packages ensurepip separately.
        install_system_packages([(f"python3.{version[1]}-venv", "python3-pip")])
    if not run_command(*command):
        # An environment without pip would pass the version check at the next start.
        shutil.rmtree(VENV, ignore_errors=True)
        sys.exit(f"Creating {VENV} failed; the lines above say why.")


def prepare_environment(group: str) -> None:
    """Install Qt's system dependencies, create `VENV` and install `requirements/{group}.txt` if it changed."""
    if sys.platform == "linux":
        missing_packages = [packages for library, packages in SYSTEM_LIBRARIES.items() if not can_load_library(library)]
        missing_packages += [packages for families, packages in FONTS.items() if not any(map(has_font, families))]
        install_system_packages(missing_packages)
    create_environment()
    requirements_path, stamp_path = ROOT / "requirements" / f"{group}.txt", VENV / f"installed-{group}.txt"
    if stamp_path.exists() and stamp_path.read_bytes() == requirements_path.read_bytes():
        return
    print_status(f"Setting up {VENV.name}. This takes a minute or two, once.")
    if not run_command(PYTHON, "-m", "pip", "install", "--quiet", "-r", requirements_path):
        sys.exit("The set-up failed; the lines above say why.")
    shutil.copyfile(requirements_path, stamp_path)


def main() -> int:
    group, *arguments = sys.argv[1:]
    prepare_environment(group)
    return subprocess.run([PYTHON, *arguments]).returncode if arguments else 0


if __name__ == "__main__":
    sys.exit(main())
