import shlex

import pytest

from orbifield.cli import main


@pytest.fixture
def run_line(capsys):
    """Runs a command line, and gives its exit status, stdout and stderr."""

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return stop.value.code or 0, *capsys.readouterr()

    return run
