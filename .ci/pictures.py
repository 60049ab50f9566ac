"""Remakes the pictures in assets/ from what the shell draws. Run it with `.ci/browser pictures`."""

import io
import os
import pty
import re
import subprocess
import sys
import tempfile
import termios
from contextlib import suppress
from pathlib import Path

from browser import Shell, open_page
from playwright.sync_api import Page, expect
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

COLUMNS = 80
WORD_COUNT = """\
let words = sc.parallelize(["to", "be", "or", "not", "to", "be"], 2)
let counts = words.map(|word| [word, 1]).reduceByKey(|a, b| a + b, 2)
counts.count()
counts.collect()
:dag job 1
"""
DIVISION = [
    'let a = sc.parallelize([[1, "a"], [2, "b"], [1, "c"]], 3)',
    "let b = a.groupByKey(3)",
    "let c = sc.parallelize([1, 2], 2)",
    "let d = c.map(|x| [x, x * 10])",
    "let e = sc.parallelize([[2, 99], [3, 98]], 2)",
    "let f = d.union(e)",
    "let g = b.join(f, 3)",
    "b.count()",
    "g.count()",
]
PALETTE = [(18, 22, 29), (255, 123, 114), (111, 219, 144), (242, 196, 94)]
PALETTE += [(139, 188, 255), (203, 166, 255), (79, 208, 224), (233, 237, 243)]
FRAME = """<pre style="display: inline-block; margin: 0; padding: 18px; background: {background}; color: {foreground};
font: 18px/21px 'DejaVu Sans Mono', monospace">{code}</pre>"""


def replay(binary: str, script: str) -> str:
    """What stays on a terminal when the shell replays the script."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (50, COLUMNS))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "words.rhai").write_text(script.replace("\n:", "\n//:"))
        command = [os.path.abspath(binary), "--master", "local[2]", "--replay", "words.rhai"]
        shell = subprocess.Popen(command, cwd=folder, stdout=device, stderr=device, env={"TERM": "xterm"})
        os.close(device)
        sent = b""
        # Reading a terminal that has been closed is an error, not an end of file.
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                sent += chunk
        assert shell.wait() == 0, sent
    return without_erased_lines(sent.decode().replace("\r\n", "\n")).rstrip()


def without_erased_lines(text: str) -> str:
    """The moving bars are taken back by going up some lines and clearing the rest of the screen."""
    first, *rest = re.split(r"\r\x1b\[(\d+)A\x1b\[J", text)
    lines = first.splitlines(keepends=True)
    for count, after in zip(rest[::2], rest[1::2], strict=True):
        lines[-int(count) :] = after.splitlines(keepends=True)
    return "".join(lines)


def terminal_picture(page: Page, binary: str) -> None:
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(replay(binary, WORD_COUNT)), end="")
    theme = TerminalTheme(PALETTE[0], PALETTE[-1], PALETTE)
    page.set_content(console.export_html(theme=theme, inline_styles=True, code_format=FRAME))
    page.locator("pre").screenshot(path="assets/terminal.png")


def graph_pictures(page: Page, binary: str) -> None:
    shell = Shell(binary)
    shell.enter(":slow 100ms", *DIVISION, ":dag job 1 > assets/dag.svg")
    page.set_viewport_size({"width": 1600, "height": 900})
    page.goto(shell.address)
    expect(page.locator("#job-1 .stage.ran")).to_have_count(2)
    expect(page.locator("#storage tbody tr")).to_have_count(2)
    page.screenshot(path="assets/page.png", full_page=True)
    shell.quit()


if __name__ == "__main__":
    with open_page() as blank:
        terminal_picture(blank, sys.argv[1])
        graph_pictures(blank, sys.argv[1])
