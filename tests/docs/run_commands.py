"""Runs the code blocks of the docs, in a scratch folder, as a reader would.

It installs packages, so it belongs in a throwaway environment: `.ci/run` calls it. A `bash` block
is run, a `python` or `toml` block that begins with a comment naming a file is saved under that
name, and any other `python` block is run. Blocks marked `sh` take too long, and only their flags
are checked, by test_docs.py.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("plugins/examples/*/README.md")]
)


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run_page(page):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plugins").symlink_to(ROOT / "plugins")
        for language, code in blocks(page):
            if named := re.match(r"# (\S+\.(?:py|toml))\n", code):
                Path(folder, named[1]).write_text(code, encoding="utf-8")
            elif program := {"bash": ["bash", "-ec"], "python": [sys.executable, "-c"]}.get(
                language
            ):
                done = subprocess.run(
                    [*program, code],
                    cwd=folder,
                    env=os.environ | {"PATH": path},
                    capture_output=True,
                    text=True,
                )
                if done.returncode:
                    sys.exit(
                        f"{page.relative_to(ROOT)} failed at:\n{code}\n{done.stdout}{done.stderr}"
                    )
    print(f"ran {page.relative_to(ROOT)}", flush=True)


def main():
    runnable = [
        page for page in PAGES if any(kind in ("bash", "python") for kind, _ in blocks(page))
    ]
    installing = [
        page
        for page in runnable
        if "pip install" in "".join(code for kind, code in blocks(page) if kind == "bash")
    ]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_page, [page for page in runnable if page not in installing]))
    for page in installing:
        run_page(page)


if __name__ == "__main__":
    main()
