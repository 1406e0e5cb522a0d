"""Starts `flopcast ui` and Chromium, for the tests, the benchmark and the README's picture."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def running_ui(command):
    """Yields the address of a server of its own."""
    environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
    arguments = [command, "ui", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextmanager
def chromium():
    """The system's Chromium, or else the one that `playwright install chromium` fetched."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def answered(page):
    page.locator("#answer[aria-busy=false]").wait_for(state="attached", timeout=120_000)
    return page
