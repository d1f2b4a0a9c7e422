"""What Windows does differently, as far as another system can show it."""

import io
import sys

import pytest

from pgzoo.base import shell
from pgzoo.cli import main
from pgzoo.display.text import Printable, table


def pipe_as_on_windows(monkeypatch):
    piped = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(piped, "cp1252", write_through=True))
    return piped


def test_a_command_pipes_utf_8_whatever_the_code_page(monkeypatch):
    piped = pipe_as_on_windows(monkeypatch)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "argv", ["pgzoo", "list", "--matrix"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert "●" in piped.getvalue().decode()


def test_a_result_can_be_printed_in_a_code_page(monkeypatch):
    class Shown(Printable):
        def __rich_console__(self, *_):
            yield table("Rates", ["Name"], [["λ é"]])

    piped = pipe_as_on_windows(monkeypatch)
    print(Shown())
    assert "| ? é" in piped.getvalue().decode("cp1252")


@pytest.mark.parametrize(
    ("platform", "line"),
    [
        ("win32", r'runs\a "C:\My runs\a" "R&D" "a,b"'),
        ("linux", r"'runs\a' 'C:\My runs\a' 'R&D' a,b"),
    ],
)
def test_a_command_is_quoted_for_the_platforms_shell(monkeypatch, platform, line):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        printed = shell.quoted(r"runs\a", r"C:\My runs\a", "R&D", "a,b")
    assert printed == line
