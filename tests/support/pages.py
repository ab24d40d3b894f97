"""Starting the commands that serve a page."""

import contextlib
import json
import subprocess
import sys
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
HOSTILE = "</script><img src=x onerror=alert(1)>\"'&#$\\frac{$ {{7*7}}"


@contextlib.contextmanager
def browsing(*arguments, command="browse", at=None):
    """Yields the page's address. ``at`` is an earlier one, whose port is used again."""
    port = urlsplit(at).port if at else 0
    command = [sys.executable, "-m", "kairos_datasets", *command.split(), "--json", f"--port={port}", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.kill()


def status(url, data=None, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


def wait_for_picture(page):
    page.wait_for_function("() => document.querySelector('video')?.readyState >= 2")
