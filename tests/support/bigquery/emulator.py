"""Installs and starts local-bigquery, which needs Python 3.13 and cannot share Airflow's environment."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.environments import installed_python

HERE = Path(__file__).parent
HOME = HERE.parents[2] / ".venv-bigquery"
PROJECT = "test-project"


class Emulator:
    def __init__(self, port, folder):
        self.url = f"http://127.0.0.1:{port}"
        self.buckets = folder / "gcs"
        """It reads gs://bucket/name from the file bucket/name below this folder."""
        self._journal = folder / "journal.jsonl"

    def position(self):
        return self._journal.stat().st_size

    def journal(self, since):
        """The tables and jobs that it was sent after `position()` was `since`, by any process."""
        with self._journal.open("rb") as file:
            file.seek(since)
            return [json.loads(line) for line in file]


@contextmanager
def running_emulator(folder):
    command = [
        installed_python(HOME, HERE / "requirements.txt", _python_3_13),
        "-E",
        HERE / "launcher.py",
        folder,
        PROJECT,
    ]
    log = folder / "emulator.log"
    with (
        log.open("wb") as errors,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=folder) as process,
    ):
        if not (port := process.stdout.readline()):
            raise RuntimeError(f"The BigQuery emulator did not start:\n{log.read_text()}")
        yield Emulator(int(port), folder)


def _python_3_13():
    from_conda = HOME / "conda/bin/python3.13"
    for candidate in [shutil.which("python3.13"), from_conda]:
        # A pyenv shim is on the PATH even while its version is not active.
        if candidate and Path(candidate).exists() and _runs(candidate):
            return candidate
    if micromamba := shutil.which("micromamba"):
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", HOME / "conda"]
        subprocess.run([micromamba, "create", *options, "python=3.13"], check=True)
        return from_conda
    return "3.13"  # uv finds or fetches one


def _runs(python):
    return subprocess.run([python, "-c", ""], capture_output=True, check=False).returncode == 0
