"""The live map in Chromium, on one real cluster."""

import re
import struct

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.crowd import roaming
from tests.services.control.web.browser import chromium
from tests.waiting import until
from zonemesh.loadgen.api import Api
from zonemesh.services.launcher.cluster import LocalCluster

expect.set_options(timeout=120_000)
pytestmark = pytest.mark.timeout(600)

# Six cells by four, with a wall in the top left corner: half of cell 0.
WORLD = """
[world]
columns = 6
rows = 4
cell_size = 20
view_radius = 30
origin = [100, -40]
map = "level.map"

[servers]
capacities = [100, 200]
"""
LEVEL = "type octile\nheight 4\nwidth 12\nmap\n@" + "." * 11 + "\n" + ("." * 12 + "\n") * 3
PLAYERS = 12
GRACE_SECONDS = 30

# The colour on a canvas at a place given in cells, while the map shows the whole world.
PIXEL = """([id, column, row]) => {
  const canvas = document.getElementById(id);
  const side = Math.min((canvas.width - 28) / 6, (canvas.height - 28) / 4);
  const x = canvas.width / 2 + (column - 3) * side, y = canvas.height / 2 + (row - 2) * side;
  return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def cluster(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    (folder / "world.toml").write_text(WORLD)
    (folder / "level.map").write_text(LEVEL)
    options = {
        "strategy": "static",
        "env": {"ZONEMESH_DEATH_TIMEOUT": "30"},
    }
    with (
        LocalCluster(folder / "data", folder / "world.toml", **options) as cluster,
        roaming(cluster.gateway_urls, PLAYERS),
    ):
        yield cluster


@pytest.fixture
def api(cluster):
    api = Api(cluster.url, cluster.token, timeout=200)
    api.call("PUT", "strategy", {"name": "static"})
    return api


@pytest.fixture
def tab(browser, cluster):
    """An empty tab. No test may raise an error in it, or make it ask another site."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, errors, asked = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.set_default_timeout(120_000)
        yield page
    assert errors == []
    assert [url for url in asked if not url.startswith(cluster.url)] == []


@pytest.fixture
def page(tab, cluster):
    return opened(tab, cluster.url)


@pytest.fixture
def operator(tab, cluster):
    return opened(tab, f"{cluster.url}/#token={cluster.token}")


def opened(tab, url):
    tab.goto(url)
    expect(tab.locator("#connection")).to_have_text("Live")
    return tab


def press(page, name):
    """Uses a button by keyboard alone."""
    page.get_by_role("button", name=name, exact=True).press("Enter")


def click_at(page, column, row):
    """Clicks a place given in cells, while the map shows the whole world."""
    box = page.locator("#map").bounding_box()
    side = min((box["width"] - 28) / 6, (box["height"] - 28) / 4)
    x, y = box["width"] / 2 + (column - 3) * side, box["height"] / 2 + (row - 2) * side
    page.locator("#map").click(position={"x": x, "y": y})


def shows_avatars(page):
    return page.locator("#avatars").evaluate(
        "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    )


def canvas(page, name):
    return page.locator(f"#{name}").evaluate("canvas => canvas.toDataURL()")


def test_a_visitor_sees_regions_walls_servers_and_plans_but_no_avatars(page, api):
    def owners_and_hues():
        owners = api.get("plan")["owners"]
        places = [(cell % 6 + 0.75, cell // 6 + 0.5) for cell in range(24)]
        pixels = [page.evaluate(PIXEL, ["ground", *place])[:3] for place in places]
        return {(o, pixel.index(max(pixel))) for o, pixel in zip(owners, pixels, strict=True)}

    until(lambda: len(seen := owners_and_hues()) == len({hue for _, hue in seen}) == 2)
    assert max(page.evaluate(PIXEL, ["ground", 0.25, 0.5])[:3]) < 16, "a wall is black"
    expect(page.locator("#servers b")).to_have_text(["cell-0", "cell-1"])
    expect(page.locator("#history")).to_contain_text(api.get("history")[0]["reason"])
    expect(page.locator("#avatars-need-token")).to_be_visible()
    assert not shows_avatars(page)


def test_heat_is_lightest_where_the_load_is_and_a_fragment_is_striped(tab, api):
    weights = [0] * 8 + [5, 80] + [0] * 14
    plan = api.get("plan") | {"fragment_cells": [9]}
    tab.route("**/v1/load", lambda route: route.fulfill(json={"weights": weights}))
    tab.route("**/v1/plan", lambda route: route.fulfill(json=plan))
    page = opened(tab, api.url)
    page.get_by_label("Load as heat").check()
    expect(page.locator("#heaviest")).to_have_text("80")

    def lightnesses(column):
        places = [(column + 0.4 + step / 120, 1.5) for step in range(12)]
        return {sum(page.evaluate(PIXEL, ["ground", *place])[:3]) for place in places}

    [empty], [light], heavy = map(lightnesses, (1, 2, 3))
    assert min(heavy) < empty < light < max(heavy)
    assert empty > 100 + sum(page.evaluate(PIXEL, ["ground", 0.25, 0.5])[:3]), "cold is not wall"


def test_the_printed_link_signs_in_and_shows_avatars_moving(operator, cluster):
    assert cluster.token not in operator.url
    pictures = set()
    until(lambda: pictures.add(canvas(operator, "avatars")) or len(pictures) > 4)
    press(operator, "Sign out")
    expect(operator.locator("#avatars-need-token")).to_be_visible()


def test_a_swap_asks_for_the_token_then_goes_ahead_and_is_marked(page, cluster, api):
    until(lambda: api.get("figures")[-1]["strategy"] == "static")
    page.get_by_label("Strategy").select_option("progrega")
    page.get_by_text("Settings").click()
    page.get_by_label("tolerance").fill("1.4")
    press(page, "Swap")
    for token, complaint in [("wrong ✗", "not this cluster's token"), (cluster.token, "")]:
        page.locator("#token").fill(token)
        page.locator("#token").press("Enter")
        expect(page.locator("#sign-in-error")).to_contain_text(complaint)
    expect(page.locator("#in-use")).to_have_text("in use: progrega")
    assert float(api.get("strategy")["settings"]["tolerance"]) == 1.4
    expect(page.get_by_role("img", name=re.compile("Peak.*Swapped to progrega"))).to_be_visible()


def test_a_preview_changes_nothing_until_exactly_it_is_applied(operator, api):
    until(lambda: api.get("status")["avatars"] >= PLAYERS)
    api.call("POST", "rebalance", {})  # returns once no earlier plan is under way
    in_force = api.get("plan")["owners"]
    operator.get_by_label("Strategy").select_option("kdtree")

    def proposal_of_a_change():
        with operator.expect_response("**/v1/rebalance") as answer:
            press(operator, "Preview a rebalance")
        expect(operator.locator("#ask-preview")).to_have_attribute("aria-busy", "false")
        proposed = answer.value.json()["owners"]
        return proposed != in_force and proposed

    proposed = until(proposal_of_a_change, interval=0.5)
    expect(operator.locator("#preview")).to_contain_text("Preview by kdtree")
    assert api.get("plan")["owners"] == in_force
    api.call("PUT", "strategy", {"name": "static", "settings": {"margin": 0.25}})
    epoch = api.get("plan")["epoch"]
    expect(operator.locator("#preview")).to_contain_text(re.compile(f"Out of date.*epoch {epoch}"))
    press(operator, "Apply")
    expect(operator.locator("#toast")).to_contain_text("Applied")
    assert api.get("plan")["owners"] == proposed
    assert api.get("strategy")["name"] == "static"


def test_a_server_is_drained_but_not_the_last(operator, api):
    press(operator, "Drain cell-0")
    expect(operator.locator("#servers")).to_contain_text("cell-0 (drained)")
    expect(operator.get_by_role("button", name="Undrain cell-0")).to_be_focused()
    press(operator, "Drain cell-1")
    expect(operator.locator("#toast")).to_contain_text(re.compile("Refused.*last"))
    press(operator, "Undrain cell-0")
    until(lambda: all(server["cells"] for server in api.get("servers")))


def test_the_arrow_keys_read_cells(page, api):
    for key in ["ArrowLeft"] * 6 + ["ArrowUp"] * 4 + ["ArrowRight", "ArrowDown"]:
        page.locator("#map").press(key)
    plan = api.get("plan")
    owner = plan["servers"][plan["owners"][7]]
    expect(page.locator("#readout")).to_contain_text(f"Cell 7 (1, 1) · {owner} · load")


def test_a_visitor_walks_across_a_border_and_outlasts_a_gateway(page, api, cluster):
    press(page, "Join as a player")
    hud = page.locator("#hud")
    expect(hud).to_contain_text("100 coins")
    expect(page.locator("#avatars"), "no name hides the player").to_have_css("z-index", "1")
    page.keyboard.press("g")
    expect(hud).to_contain_text("99 coins")

    cluster["gateway-0"].kill()
    expect(hud).to_contain_text("Connecting")
    cluster["gateway-0"].start()
    expect(hud).to_contain_text("99 coins")

    plan = api.get("plan")
    here, handoffs = re.search(r"in (\S+) · (\d+ handoff)", hud.inner_text()).groups()
    far = [cell for cell, owner in enumerate(plan["owners"]) if plan["servers"][owner] != here]
    cell = far[len(far) // 2]
    press(page, "Fit")
    click_at(page, cell % 6 + 0.7, cell // 6 + 0.5)
    expect(hud).not_to_contain_text(here)
    expect(hud).not_to_contain_text(f"· {handoffs}")

    page.keyboard.press("Escape")
    expect(page.locator("#join")).to_have_text("Join as a player")


def test_a_player_keeps_its_keys_after_a_click_outlasts_a_freeze_and_leaves_at_once(
    page, api, cluster
):
    until(lambda: api.get("status")["avatars"] == PLAYERS)
    press(page, "Join as a player")
    hud = page.locator("#hud")
    expect(hud).to_contain_text("100 coins")
    page.locator("#history").click()
    page.keyboard.press("g")
    expect(hud).to_contain_text("99 coins")
    page.get_by_label("Search servers").click()
    expect(hud).to_contain_text("click the map")

    cluster["gateway-0"].freeze()
    expect(hud).to_contain_text("does not answer")
    cluster["gateway-0"].thaw()
    expect(hud).to_contain_text("99 coins")
    until(lambda: api.get("status")["avatars"] == PLAYERS + 1)
    press(page, "Leave the world")
    until(lambda: api.get("status")["avatars"] == PLAYERS, GRACE_SECONDS / 2)


def test_charts_and_many_notices_leave_room_for_the_map_in_a_small_window(tab, api):
    death = {"server": "cell-9", "cause": "died", "time": 0, "rescued": 3}
    status = api.get("status") | {"notices": ["A server overran its ticks."] * 64}
    tab.route("**/v1/status", lambda route: route.fulfill(json=status | {"deaths": [death]}))
    page = opened(tab, api.url)
    page.set_viewport_size({"width": 1001, "height": 560})
    expect(page.locator("#notice")).to_have_text(re.compile("^cell-9 died"))
    assert len({chart.bounding_box()["y"] for chart in page.locator("#charts canvas").all()}) == 1
    assert page.locator("#map").bounding_box()["height"] > 200


def test_a_link_with_a_broken_token_asks_for_the_token(tab, cluster):
    expect(opened(tab, f"{cluster.url}/#token=%").locator("#token")).to_be_visible()


def test_a_gap_and_a_swap_of_settings_alone_show_after_a_reload(tab, api):
    api.call("PUT", "strategy", {"name": "static", "settings": {"tolerance": 3}})
    entry = until(lambda: (newest := api.get("history")[0])["swaps"] and newest)
    latest = api.get("figures")[-1]
    samples = [latest | {"time": latest["time"] - ago} for ago in (62, 61, 1, 0)]
    tab.route("**/v1/figures*", lambda route: route.fulfill(json=samples))
    tab.route("**/v1/history*", lambda route: route.fulfill(json=[entry]))
    told = re.compile("Peak over time. No figures until.*Swapped to static")
    expect(opened(tab, api.url).get_by_role("img", name=told)).to_be_visible()


def test_64_servers_differ_from_their_neighbours_and_can_be_found(tab, api):
    ids = [f"cell-{n}" for n in range(64)]
    row = api.get("servers")[0]
    servers = [row | {"id": name, "avatars": n} for n, name in enumerate(ids)]
    plan = api.get("plan") | {
        "servers": ids,
        "owners": [12 * (n % 6) % 64 + n // 6 for n in range(24)],
    }
    tab.route("**/v1/servers", lambda route: route.fulfill(json=servers))
    tab.route("**/v1/plan", lambda route: route.fulfill(json=plan))
    page = opened(tab, api.url)
    colours = page.locator(".server").evaluate_all("rows => rows.map((row) => row.style.cssText)")
    grid = np.array(colours)[plan["owners"]].reshape(4, 6)
    assert (grid[1:] != grid[:-1]).all()
    assert (grid[:, 1:] != grid[:, :-1]).all()

    page.get_by_label("Sort servers").select_option("avatars")
    page.get_by_label("Search servers").fill("cell-6")
    expect(page.locator("#servers b")).to_have_text([*ids[:59:-1], "cell-6"])
    click_at(page, 1.5, 0.5)
    expect(page.locator("[aria-current=true] b")).to_have_text("cell-12")
    expect(page.locator("[aria-current=true]")).to_be_in_viewport()


def test_a_pods_long_name_keeps_its_end_and_its_state_in_sight(tab, api):
    pod = api.get("servers")[0] | {"id": "zonemesh-cell-7d9f8b6c5d-x42ab", "state": "draining"}
    tab.route("**/v1/servers", lambda route: route.fulfill(json=[pod]))
    name = opened(tab, api.url).locator("#servers b")
    expect(name).to_have_text("…5d-x42ab (draining)")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")


def test_kinds_are_listed_and_a_clicked_entity_shows_its_fields_as_text(tab, api, cluster):
    world = api.get("world") | {"kinds": ["Hero", "Monster"]}
    dots = struct.pack("<2Q4f2B", 7, 8, 130, -10, 190, 10, 0, 1)
    monster = {"kind": "Monster", "server": "cell-1", "fields": {"name": "<b>Orc</b>", "hp": 5}}
    tab.route("**/v1/world", lambda route: route.fulfill(json=world))
    tab.route("**/v1/positions*", lambda route: route.fulfill(body=dots))
    tab.route("**/v1/entities/8", lambda route: route.fulfill(json=monster))
    page = opened(tab, f"{cluster.url}/#token={cluster.token}")
    expect(page.locator("#kinds label")).to_have_text(["Hero 1", "Monster 1"])
    click_at(page, 4.5, 2.5)
    expect(page.locator("#entity-title")).to_have_text("Monster 8")
    expect(page.locator("#entity td")).to_have_text(["<b>Orc</b>", "5"])
    click_at(page, 1.5, 1.5)
    expect(page.locator("#entity-title")).to_have_text("Entity 7")
    assert page.locator("#entity").bounding_box()["x"] > 640, "it leaves its entity in sight"


def test_the_docs_and_the_map_work_under_a_path_prefix(tab, cluster):
    def strip_prefix(route):
        if "/game/" not in route.request.url:
            return route.abort()
        return route.fulfill(response=route.fetch(url=route.request.url.replace("/game/", "/")))

    tab.route("**/*", strip_prefix)
    tab.goto(f"{cluster.url}/game/docs")
    tab.locator("[data-path='/v1/status']").click()
    press(tab, "Try it out")
    with tab.expect_response("**/game/v1/status") as answer:
        press(tab, "Execute")
    assert answer.value.ok
    opened(tab, f"{cluster.url}/game/")
    tab.unroute_all(behavior="ignoreErrors")


def test_a_death_is_told_with_its_time_and_the_avatars_rescued(page, api, cluster):
    victim = until(lambda: next((s["id"] for s in api.get("servers") if s["avatars"]), None))
    cluster[victim].kill()
    told = rf"{victim} died at \d\d:\d\d:\d\d; \d+ avatars? rescued"
    expect(page.get_by_role("alert")).to_contain_text(re.compile(told))
    cluster[victim].start()
    until(lambda: api.get("status")["servers"] == 2)


def test_text_from_the_cluster_stays_text(page, api):
    markup = "<img src=x><b>bold</b>"
    failed = {"time": 1, "result": "failed", "strategy": markup, "reason": markup, "error": markup}
    record = api.get("history")[0] | failed
    page.route("**/v1/history*", lambda route: route.fulfill(json=[record]))
    expect(page.locator("#history b")).to_have_text([markup])
    expect(page.locator("#history img")).to_have_count(0)


def test_the_page_says_when_the_balancer_is_gone_and_recovers(operator, cluster):
    page = operator
    until(lambda: shows_avatars(page))
    cluster["balancer-0"].kill()
    expect(page.locator("#connection")).to_have_text("Connection lost")
    expect(page.get_by_role("alert")).to_contain_text("This is the world at")
    press(page, "Sign out")
    until(lambda: not shows_avatars(page))
    cluster["balancer-0"].start()
    expect(page.locator("#connection")).to_have_text("Live")
