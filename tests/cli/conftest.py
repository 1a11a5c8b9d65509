import json

import pytest

from cystviewer.cli.main import main


@pytest.fixture
def call(capsys):
    """Gives the exit status, the records or text on standard output, and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return end.value.code, [json.loads(line) for line in out.splitlines()] if "--json" in arguments else out, err

    return run
