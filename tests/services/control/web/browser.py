"""Chromium, kept from the network beyond loopback."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.programs import require


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        with playwright.chromium.launch(
            executable_path=require("chromium"), args=[offline]
        ) as browser:
            yield browser
