"""The example's page in Chromium, on a real cluster."""

import shutil
import sys
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import expect

from tests.game.rpg_example import FOLDER
from tests.services.control.web.browser import chromium
from tests.waiting import until
from zonemesh.services.launcher.ports import free_port

pytestmark = pytest.mark.timeout(600)

WORLD = "[world]\ncolumns = 2\nrows = 1\ncell_size = 50\n"
NO_MONSTERS = """
import rpg

rpg.Monster.count = 0
Rpg = rpg.Rpg
"""


def test_two_players_fight_and_chat_across_a_border(start_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(FOLDER, tmp_path / "rpg"))
    (folder / "world.toml").write_text(WORLD)
    (folder / "arena.py").write_text(NO_MONSTERS)
    env = {"ZONEMESH_GAME": "arena:Rpg", "ZONEMESH_DEATH_TIMEOUT": "30"}
    cluster = start_cluster(folder / "world.toml", capacities=(99, 99), strategy="static", env=env)
    port, errors = free_port("127.0.0.1"), []
    cluster.add("page", "page", [sys.executable, "serve.py", str(port)])

    def is_served():
        try:
            return httpx.get(f"http://127.0.0.1:{port}", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def play(name, x):
        page = browser.new_page(viewport={"width": 800, "height": 400})
        page.on("pageerror", lambda error: errors.append(error))
        place = {"gateway": cluster.gateway_urls[0], "x": x, "y": 25}
        page.goto(f"http://127.0.0.1:{port}/?{urlencode(place)}")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Passphrase").fill("secret")
        page.get_by_role("button", name="Play").click()
        shows(page, "#status", f"{name}: health 100")
        return page

    def shows(page, selector, text):
        expect(page.locator(selector)).to_contain_text(text, timeout=60_000)

    until(is_served)
    with chromium() as browser:
        ann, bob = play("Ann", 44), play("Bob", 56)
        until(lambda: [server["avatars"] for server in cluster.get("servers")] == [1, 1])
        for archer, victim, x in ((ann, bob, 350), (bob, ann, 50)):
            archer.locator("canvas").click(position={"x": x, "y": 200})
            shows(victim, "#status", "health 80")
            shows(archer, "#log", "You dealt 20 damage.")
        words = "<img src=x onerror=alert(1)> ¡olé!"
        ann.get_by_label("Chat").fill(words)
        ann.keyboard.press("Enter")
        shows(bob, "#log", f"Ann: {words}")
        assert not bob.locator("#log img").count()
    assert not errors
