"""What `lab` and `app` say where their extra is not installed."""

import sys

import pytest

from crossnma_nb.cli import main


@pytest.mark.parametrize(("command", "module"), [("lab", "jupyterlab"), ("app", "voila")])
def test_the_missing_extra_is_named(command, module, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(sys, "argv", ["crossnma-nb", command])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code == 1
    assert ".[lab]" in capsys.readouterr().err
