"""Opens the live page in Chromium, runs jobs in the shell, and watches the page follow."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

OFFLINE_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def open_page() -> Iterator[Page]:
    """A blank page in a headless Chromium."""
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)
        yield browser.new_page(viewport={"width": 1440, "height": 900})
        browser.close()


class Shell:
    """A shell that serves its page."""

    def __init__(self, binary: str) -> None:
        command = [binary, "--master", "local[2]", "--quiet", "--conf", "spark.ui.port=0"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.enter(":ui")
        assert self.process.stdout
        self.address = self.process.stdout.readline().split()[-1]

    def enter(self, *lines: str) -> None:
        """Piped input is read one statement ahead, so an empty one follows the lines."""
        assert self.process.stdin
        print(*lines, "()", sep="\n", file=self.process.stdin, flush=True)

    def quit(self) -> None:
        self.process.communicate()
        assert self.process.returncode == 0


def check(page: Page, shell: Shell, report: Path) -> None:
    requests: list[str] = []
    errors: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: errors.append(message.text))
    skipped = page.locator("svg .stage.skipped")

    page.goto(shell.address)
    expect(page.locator("#jobs")).to_contain_text("No job has run yet")
    shell.enter('let r = sc.parallelize(1 to 8, 4).setName("<img src=x>").repartition(2)', ":slow 1s", "r.count()")
    expect(page.locator("svg .stage.running").first).to_be_visible()
    expect(page.locator("svg .stage.ran")).to_have_count(2)
    expect(page.locator("svg .task")).to_have_count(6)
    expect(skipped).to_have_count(0)

    shell.enter(":slow off", "r.count()", f":report {report}")
    expect(skipped).to_be_visible()
    expect(skipped).to_contain_text("Stage 0")
    expect(skipped).to_contain_text("<img src=x>")
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("#storage")).to_contain_text("4 of 4")

    page.locator("#jobs a", has_text="0").click()
    expect(page.locator("#job-0")).to_be_visible()
    page.get_by_text("Follow the newest job again").click()
    expect(page.locator("#job-1")).to_be_visible()
    assert not errors, errors
    assert all(url.startswith(shell.address) for url in requests), requests

    shell.quit()
    expect(page.locator("#offline")).to_be_visible()
    page.goto(report.as_uri())
    expect(page.locator("#job-1 .stage.skipped")).to_be_visible()


if __name__ == "__main__":
    expect.set_options(timeout=30_000)
    with open_page() as blank, tempfile.TemporaryDirectory() as folder:
        check(blank, Shell(sys.argv[1]), Path(folder, "report.html"))
    print("The page shows the skipped stage.")
