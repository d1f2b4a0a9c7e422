"""Commands that are printed for the user to paste."""

import re
import shlex
import subprocess
import sys


def quoted(*words: object) -> str:
    """The words, as the platform's shell reads them. cmd.exe knows no single quotes."""
    quote = _windows_quote if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _windows_quote(word: str) -> str:
    text = subprocess.list2cmdline([word])  # it leaves the shell's own characters bare
    return f'"{text}"' if re.search(r"[&|<>^(),;']", text) and text[0] != '"' else text
