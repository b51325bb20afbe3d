"""Signing in, swapping and joining in Firefox, on a real cluster."""

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.programs import require
from tests.waiting import until

# Every request that is not for loopback goes to a closed port.
OFFLINE = {"type": 1, "http": "127.0.0.1", "http_port": 1, "ssl": "127.0.0.1", "ssl_port": 1}


@pytest.fixture
def browser():
    options = webdriver.FirefoxOptions()
    options.binary_location = require("firefox-esr")
    options.add_argument("-headless")
    for name, value in OFFLINE.items():
        options.set_preference(f"network.proxy.{name}", value)
    with webdriver.Firefox(options, webdriver.FirefoxService(require("geckodriver"))) as browser:
        browser.set_window_size(1280, 800)
        yield browser


def test_operator_signs_in_swaps_and_joins(browser, start_cluster):
    cluster = start_cluster(strategy="static")

    def find(name):
        return browser.find_element(By.ID, name)

    def wait_for_text(name, text):
        until(lambda: text in find(name).text)

    browser.get(cluster.url)
    wait_for_text("connection", "Live")
    find("account").click()
    find("token").send_keys(cluster.token, webdriver.Keys.ENTER)
    wait_for_text("account", "Sign out")

    Select(find("strategy")).select_by_value("progrega")
    find("swap").click()
    wait_for_text("in-use", "progrega")
    assert cluster.get("strategy")["name"] == "progrega"

    find("join").click()
    wait_for_text("hud", "100 coins")
    until(lambda: cluster.get("status")["avatars"] == 1)
