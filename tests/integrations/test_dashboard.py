"""The dashboard in headless Chromium."""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import BINARY, ENVIRONMENT, eventually
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)
TIGER = """discount: 0.95
values: reward
states: tiger-left tiger-right
actions: listen open-left open-right
observations: hear-left hear-right
T: * uniform
T: listen identity
O: * uniform
O: listen 0.7 0.3 0.3 0.7
R: * : * : * : * 10
R: listen : * : * : * -1
R: open-left : tiger-left : * : * -100
R: open-right : tiger-right : * : * -100
"""
ALWAYS = {"query_rule": "always"}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"), args=quiet
        )


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or if the page breaks its content security policy."""
    page, troubles = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: troubles.append(error.message))
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    yield page
    page.close()
    assert not troubles


def address(medusa, experiment):
    return f"{medusa.url}/#{experiment.removeprefix('/v1')}"


def button(within, name):
    return within.get_by_role("button", name=name)


def answered(medusa, episode):
    return [answer["states"] for step in medusa("GET", f"{episode}/steps")["items"] for answer in step["answers"]]


def start_asking(medusa, experiment, **start):
    advice = medusa("POST", f"{experiment}/episodes", id="a/b?c", **start)
    assert "query" in advice
    return f"{experiment}/episodes/a%2Fb%3Fc"


def let_inbox_settle(page):
    """The inbox ignores taps just after its queries have shifted."""
    page.wait_for_timeout(500)


def test_create_watch_and_download(medusa, page):
    page.goto(medusa.url)
    page.get_by_role("link", name="New experiment").click()
    page.get_by_label("Name").fill("doors")
    page.get_by_role("radio", name="tiger").check()
    page.get_by_label("Query budget").fill("20")
    button(page, "Create").click()
    expect(page.locator(".verdict")).to_contain_text("nothing yet")
    expect(page.locator(".dirichlet")).to_contain_text("barely touched")

    experiment = "/v1" + page.url.split("#")[1]
    page.get_by_label("Search the probabilities").fill("hear")
    medusa.play_tiger(experiment, episodes=40)
    expect(page.locator(".figures dd").first).to_have_text("800")
    expect(page.get_by_role("img", name="Return per episode")).to_be_visible()
    expect(page.locator(".dirichlet .component b").first).to_have_text(re.compile(r"0\.(7[5-9]|8|9[0-2])"))
    expect(page.get_by_label("Search the probabilities")).to_be_focused()

    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Model (.pomdp)").click()
    assert "tiger-left" in download.value.path().read_text()
    page.locator("tr[id^=episode] a").first.click()
    expect(page.locator(".steps tbody tr")).to_have_count(21)
    expect(page.locator(".belief").first).to_contain_text("tiger-")
    button(page, "Leave out of learning").click()
    expect(page.get_by_text("not learned from")).to_be_visible()


def test_an_uploaded_model_is_faulted_by_line(medusa, page):
    def upload(text):
        file = {"name": "mine.pomdp", "mimeType": "text/plain", "buffer": text.encode()}
        page.get_by_label("Model file", exact=True).set_input_files(file)
        expect(page.locator("[name=pomdp]")).to_have_value(text)

    page.goto(f"{medusa.url}/#/new")
    upload(TIGER.replace("T: listen", "T: lisen"))
    button(page, "Create").click()
    expect(page.locator("#outcome li")).to_contain_text(re.compile(r'Line 7.*did you mean "listen".*T: lisen identity'))
    upload(TIGER)
    button(page, "Check only").click()
    expect(page.locator("#outcome")).to_contain_text("20 probabilities in 10 Dirichlets")
    assert medusa("GET", "/v1/experiments")["items"] == []
    button(page, "Create").click()
    expect(page.get_by_role("heading", name="mine")).to_be_visible()

    log = {"name": "log.csv", "mimeType": "text/csv", "buffer": b"action,observation\nlisten,hear-left\n"}
    page.get_by_label("Import history").set_input_files(log)
    expect(page.locator(".figures dd").first).to_have_text("1")
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete experiment").click()
    expect(page.get_by_text("No experiments yet")).to_be_visible()


def test_the_inbox_on_a_phone(medusa, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{medusa.url}/#/inbox")
    expect(page.get_by_text("Nothing to answer")).to_be_visible()
    expect(button(page, "Undo")).to_be_hidden()
    experiment = medusa.create(world="hallway", learner=ALWAYS)
    episode = start_asking(medusa, experiment, time="10:41:07", context={"video": "https://example.org/a.mp4"})
    expect(page.locator(".query")).to_contain_text(re.compile("asks at every step.*10:41:07"))
    expect(page.get_by_role("link", name="a.mp4")).to_have_attribute("rel", "noopener noreferrer")
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.get_by_label("Find another state").fill("west room2")
    button(page, "room2-west").last.click()
    expect(page.get_by_text("Nothing to answer")).to_be_visible()
    assert answered(medusa, episode) == [["room2-west"]]
    button(page, "Undo").click()
    expect(page.locator(".query")).to_be_visible()
    assert answered(medusa, episode) == []
    let_inbox_settle(page)
    button(page, "Don’t know").click()
    eventually(lambda: medusa("GET", f"{experiment}/queries?status=declined")["items"])


def test_the_inbox_by_keyboard(medusa, page):
    episode = start_asking(medusa, medusa.create(learner=ALWAYS), start={"tiger-left": 0.3, "tiger-right": 0.7})
    page.goto(f"{medusa.url}/#/inbox")
    expect(page.locator(".query")).to_be_visible()
    page.keyboard.press("2")
    expect(page.get_by_text("Nothing to answer")).to_be_visible()
    assert answered(medusa, episode) == [["tiger-left"]]
    expect(page.get_by_text("You answered tiger-left")).to_be_visible()
    page.keyboard.press("u")
    expect(page.locator(".query")).to_be_visible()
    assert answered(medusa, episode) == []


def test_experiments_are_compared_in_light_and_dark(medusa, page):
    for method in ["smoothed", "classic"]:
        medusa.play_tiger(medusa.create(name=f"by {method}", learner={"method": method}), episodes=3)
    page.goto(medusa.url)
    for method in ["smoothed", "classic"]:
        page.get_by_label(f"Compare by {method}").check()
    button(page, "Compare 2").click()
    expect(page.locator(".legend").first.locator("li")).to_have_text(["by smoothed", "by classic"])
    expect(page.get_by_role("row", name="learner.method")).to_contain_text("classic")
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")
    button(page, "light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 24)")


def test_thousands_of_probabilities_can_be_searched(medusa, page):
    states = [f"s{at}" for at in range(2500)]
    sensors = [{"outcomes": {"on": 0.7, "off": 0.3}}]
    model = {"discount": 0.5, "states": states, "actions": ["wait"], "observations": ["on", "off"], "sensors": sensors}
    model |= {"transitions": [{"outcomes": {"=": 1}}], "rewards": [{"state": "s0", "reward": 1}]}
    page.goto(address(medusa, medusa.create(model=model, learner={"candidates": 2})))
    expect(page.locator("#probabilities .pager")).to_contain_text("Page 1 of 125")
    button(page, "Next").click()
    expect(page.locator(".dirichlet h3").first).to_have_text("observations/wait/s20")
    page.keyboard.press("/")
    page.keyboard.type("S2499")
    expect(page.locator(".dirichlet h3")).to_have_text(["observations/wait/s2499"])


def test_names_are_text_on_every_page(medusa, page):
    name = "<i class=x>\"'&"
    rows = [{"outcomes": {"*": 1}}]
    model = {"discount": 0.5, "states": [name, "b"], "actions": [name], "observations": [name, "b"], "rewards": []}
    experiment = medusa.create(name=name, model=model | {"transitions": rows, "sensors": rows}, learner=ALWAYS)
    episode = start_asking(medusa, experiment, time=name, context={name: name, "link": "javascript://x"})
    medusa("POST", f"{episode}/observations", step=0, action=name, observation=name)
    compared = f"/compare?ids={experiment.split('/')[-1]}"
    for path, last in [
        ("/experiments", "table"),
        (experiment, ".dirichlet"),
        (episode, ".steps"),
        ("/inbox", ".query"),
        (compared, "table"),
    ]:
        page.goto("about:blank")
        page.goto(address(medusa, path))
        expect(page.locator(last).first).to_contain_text(name)
        expect(page.locator(".x, a[href^=javascript]")).to_have_count(0)
    page.goto(f"{medusa.url}/#/..{experiment}/history")
    expect(page.locator("main")).to_have_text("No such page")


def test_keys_decide_what_is_seen(serve, page):
    medusa = serve("--require-keys")
    made = subprocess.check_output(
        [BINARY, "keys", "create", "root", "--role", "admin"], cwd=medusa.folder, env=ENVIRONMENT, text=True
    )

    assert medusa.http.get("/ui/table").status_code == 401
    medusa.http.headers["Authorization"] = f"Bearer {made.strip()}"
    mine, other = medusa.create(name="mine", learner=ALWAYS), medusa.create(name="other", learner=ALWAYS)
    episode, _ = start_asking(medusa, mine), start_asking(medusa, other)
    secret = medusa("POST", "/v1/keys", name="phone", role="oracle", experiment=mine.split("/")[-1])["secret"]

    page.goto(medusa.url)
    page.get_by_label("Access key").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_text("That key is unknown")).to_be_visible()
    page.get_by_label("Access key").fill(secret)
    button(page, "Sign in").click()
    expect(page.locator("tbody th a:first-child")).to_have_text(["mine"])
    expect(page.get_by_role("link", name="New experiment")).to_have_count(0)
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator(".query")).to_have_count(1)
    button(page, "tiger-left").click()
    eventually(lambda: answered(medusa, episode))
    page.goto(address(medusa, mine))
    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Model (JSON)").click()
    assert json.loads(download.value.path().read_text())["discount"] == 0.95

    id_, path = other.split("/")[-1], other.removeprefix("/v1")
    parts = ["", "/probabilities", "/episodes", "/episodes/a%2Fb%3Fc", "/states"]
    for fragment in [f"/compare?ids={id_}", f"/inbox?experiment={id_}", "/new", *(path + part for part in parts)]:
        assert medusa.http.get(f"/ui{fragment}", headers={"Authorization": f"Bearer {secret}"}).status_code == 403
    button(page, "Sign out").click()
    expect(page.get_by_label("Access key")).to_be_visible()


def test_it_says_when_the_service_is_away_and_recovers(medusa, page):
    page.goto(medusa.url)
    expect(page.get_by_text("No experiments yet")).to_be_visible()
    medusa.kill()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    medusa.start()
    medusa.create(name="back")
    expect(page.get_by_role("link", name="back")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_report_can_be_searched(page, tmp_path):
    subprocess.run(
        [BINARY, "simulate", "4x3", "--steps", "100", "--runs", "10", "--report", "run.html"], cwd=tmp_path, check=True
    )
    page.goto((tmp_path / "run.html").as_uri())
    page.get_by_label("Search the probabilities").fill("slips")
    expect(page.locator(".dirichlet:visible h3")).to_have_text(["motion"])
