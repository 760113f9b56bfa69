"""Run a script of peers that need other library versions than Scorelens, in a virtual environment of their own."""

import os
import subprocess
import venv

from scripts.environment import ROOT


def run_peer_script(environment, name, arguments, input_text=""):
    """Run `{name}_peers.py` in `environment`, and return the last line that it prints.

    An `environment` that does not exist is first created from `requirements/{name}-peers.txt`.
    """
    python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not environment.exists():
        venv.create(environment, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", ROOT / "requirements" / f"{name}-peers.txt"], check=True)
    command = [python, ROOT / "tests" / "benchmarks" / f"{name}_peers.py", *arguments]
    return subprocess.run(command, input=input_text, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()[
        -1
    ]
