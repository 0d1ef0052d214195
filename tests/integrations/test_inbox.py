"""The inbox in headless Chromium: an answer lands on the step that the person saw, whatever else happens.

Each test runs on SQLite. With POSTGRES_URL, it also runs on two replicas behind `deploy/nginx.conf`.
"""

import os
import re
import subprocess
import uuid
from urllib.parse import urlsplit

import httpx
import pytest
from browsing import ALWAYS, DIALOGUE, address, answered, button, lose_replies, start_asking
from conftest import ROOT, answers, eventually, free_port
from playwright.sync_api import expect

WRITES = re.compile(r"/v1/.*/queries/")
SOUTH = "hall3-south"


@pytest.fixture(params=["sqlite", "postgres"])
def medusa(request, serve, tmp_path):
    if request.param == "sqlite":
        yield serve()
        return
    server, name = os.environ.get("POSTGRES_URL") or pytest.skip("needs POSTGRES_URL"), f"inbox_{uuid.uuid4().hex}"
    subprocess.run(["psql", "--quiet", server, "--command", f"CREATE DATABASE {name}"], check=True)
    first, second = (serve(DATABASE_URL=urlsplit(server)._replace(path=f"/{name}").geturl()) for _ in range(2))
    front = f"127.0.0.1:{free_port()}"
    site = (ROOT / "deploy/nginx.conf").read_text().replace("listen 8080", f"listen {front}")
    for number, replica in enumerate([first, second], 1):
        site = site.replace(f"replica-{number}:8080", urlsplit(replica.url).netloc)
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    whole = f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {folders} {site} }}"
    (tmp_path / "nginx.conf").write_text(whole)
    with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "nginx.log"]) as nginx:
        try:
            first.url = f"http://{front}"
            first.http = httpx.Client(base_url=first.url, timeout=120)
            eventually(lambda: answers(f"{first.url}/readyz"))
            yield first
        finally:
            nginx.kill()
            for replica in [first, second]:
                replica.kill()
            subprocess.run(["psql", "--quiet", server, "--command", f"DROP DATABASE {name} WITH (FORCE)"], check=True)


class Robot:
    """Turns on the spot in Hallway, and is asked about every step."""

    def __init__(self, medusa, **recipe):
        self.medusa, self.step = medusa, 0
        self.experiment = medusa.create(world="hallway", learner=ALWAYS | {"candidates": 2}, **recipe)
        self.episode, self.names = start_asking(medusa, self.experiment), medusa("GET", f"{self.experiment}/names")

    def walk(self, steps):
        for _ in range(steps):
            report = {"action": self.names["actions"][2], "observation": self.names["observations"][self.step % 16]}
            self.medusa("POST", f"{self.episode}/observations", step=self.step, **report)
            self.step += 1
        return self

    def has(self, page, *expected):
        """Checks all that is stored, once the page has nothing left to send."""
        expect(page.get_by_text("Sending…")).to_have_count(0)
        assert answered(self.medusa, self.episode) == list(expected)


def asks(page, step):
    """Waits until the card for a step takes answers, and returns the state on its first button."""
    expect(page.locator(".query h2")).to_have_text(f"What was the state at step {step}?")
    expect(page.locator("#desk")).not_to_have_attribute("aria-disabled", "true")
    return page.locator("[data-key='1']").get_attribute("data-state")


def open_inbox(medusa, page, step=0):
    page.goto(f"{medusa.url}/#/inbox")
    return asks(page, step)


def hold_writes(page):
    held = []
    page.route(WRITES, lambda route: held.append(route))
    return held


def test_an_undo_brings_its_query_back_though_others_arrive(medusa, page):
    robot = Robot(medusa).walk(4)
    first = open_inbox(medusa, page)
    expect(page).to_have_title("(5) Inbox · Medusa")
    page.keyboard.press("1")
    asks(page, 1)
    robot.has(page, (0, first))
    robot.walk(3)
    expect(page.locator("#open")).to_contain_text("Step 5")
    page.keyboard.press("u")
    asks(page, 0)
    robot.has(page)
    page.get_by_label("Find another state").fill(SOUTH)
    page.keyboard.press("Enter")
    second = asks(page, 1)
    page.keyboard.press("1")
    asks(page, 2)
    robot.has(page, (0, SOUTH), (1, second))

    page.reload()
    asks(page, 2)
    button(page, "Change Step 0").click()
    asks(page, 0)
    expect(page.locator("#status")).to_contain_text(f"You answered {SOUTH}")
    page.keyboard.press("1")
    robot.has(page, (0, first), (1, second))


def test_a_second_oracle_moves_nothing_and_erases_nothing(medusa, page, new_page):
    robot, other = Robot(medusa).walk(2), new_page()
    open_inbox(medusa, page)
    theirs = open_inbox(medusa, other)
    page.keyboard.press("/")
    page.keyboard.type("hall")
    place = button(page, "Don’t know").bounding_box()
    other.keyboard.press("1")
    expect(page.locator("#status")).to_contain_text(f"Someone else answered {theirs}")
    expect(page).to_have_title("(2) Inbox · Medusa")
    assert button(page, "Don’t know").bounding_box() == place
    page.keyboard.type("3-south")
    expect(page.get_by_label("Find another state")).to_have_value(SOUTH)
    robot.has(page, (0, theirs))

    page.keyboard.press("Escape")
    expect(page.get_by_label("Find another state")).to_be_empty()
    page.keyboard.press("0")
    expect(page.locator("#latest")).to_contain_text("Don’t know Stored")
    button(page, "Undo Step 0").click()
    expect(page.locator("#latest")).to_contain_text("Taken back")
    robot.has(page, (0, theirs))


def test_an_undo_waits_for_its_own_slow_answer(medusa, page):
    robot = Robot(medusa).walk(2)
    first = open_inbox(medusa, page)
    page.keyboard.press("1")
    asks(page, 1)
    robot.has(page, (0, first))
    held = hold_writes(page)
    page.keyboard.press("1")
    asks(page, 2)
    expect(page.locator("#latest")).to_contain_text("Sending…")
    button(page, "Undo Step 1").dblclick()
    asks(page, 1)
    page.keyboard.press("u")
    assert {route.request.method for route in held} == {"PUT"}
    page.route(WRITES, lambda route: route.continue_())
    held[-1].continue_()
    expect(page.locator("#latest")).to_contain_text("Taken back")
    robot.has(page, (0, first))


def test_a_double_tap_answers_one_query(medusa, page):
    robot = Robot(medusa).walk(2)
    first = open_inbox(medusa, page)
    page.evaluate("for (const _ of [1, 2]) document.querySelector('[data-state]').click()")
    asks(page, 1)
    robot.has(page, (0, first))


def test_answers_outlast_lost_replies_an_outage_and_a_reload(medusa, page):
    robot = Robot(medusa).walk(2)
    first = open_inbox(medusa, page)
    lose_replies(page, WRITES, times=2)
    page.keyboard.press("1")
    second = asks(page, 1)
    robot.has(page, (0, first))

    place = button(page, "Don’t know").bounding_box()
    page.route("**/ui/**", lambda route: None)
    page.route(WRITES, lambda route: route.fulfill(status=502))
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    assert button(page, "Don’t know").bounding_box() == place
    page.keyboard.press("1")
    third = asks(page, 2)
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("2 answers are not stored yet")
    expect(button(page, "Undo Step 2")).to_be_visible()
    page.goto("about:blank")
    assert answered(medusa, robot.episode) == [(0, first)]
    page.unroute("**/ui/**")
    page.unroute(WRITES)
    page.goto(f"{medusa.url}/#/inbox")
    expect(page.get_by_text("Nothing to answer")).to_be_visible()
    robot.has(page, (0, first), (1, second), (2, third))


def test_updates_go_on_after_a_refusal(medusa, page):
    robot = Robot(medusa)
    first = open_inbox(medusa, page)
    refusal = {"content_type": "application/problem+json", "body": '{"detail": "not now"}'}
    for reply in [{"status": 404}, {"status": 404, **refusal}, {"status": 429, **refusal}]:
        page.route("**/ui/inbox/open*", lambda route, _, reply=reply: route.fulfill(**reply), times=1)
    robot.walk(1)
    expect(page).to_have_title("(2) Inbox · Medusa")

    page.keyboard.press("1")
    robot.has(page, (0, first))
    page.route(WRITES, lambda route: route.fulfill(status=409, **refusal), times=1)
    button(page, "Undo Step 0").click()
    expect(page.locator("#latest")).to_contain_text(f"{first} Refused: Not now.")
    button(page, "Undo Step 0").click()
    robot.has(page)


def test_a_decline_can_be_undone_with_the_budget_spent(medusa, page):
    robot = Robot(medusa, oracle={"budget": 1})
    first = open_inbox(medusa, page)
    page.keyboard.press("0")
    robot.has(page)
    robot.walk(1)
    asks(page, 1)
    page.keyboard.press("u")
    asks(page, 0)
    expect(page.locator("#status")).to_contain_text("An answer is still learned from")
    page.keyboard.press("1")
    robot.has(page, (0, first))


def test_no_key_answers_a_card_that_is_off_the_screen(medusa, page):
    page.set_viewport_size({"width": 360, "height": 300})
    robot = Robot(medusa).walk(4)
    first = open_inbox(medusa, page)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.press("1")
    expect(page.locator(".query h2")).to_be_in_viewport()
    robot.has(page)
    page.keyboard.press("1")
    robot.has(page, (0, first))


def test_a_set_of_states_for_any_step_on_a_phone(medusa, page):
    page.set_viewport_size({"width": 320, "height": 740})
    robot = Robot(medusa, inbox={"size": 1}).walk(9)
    page.goto(address(medusa, robot.episode))
    page.locator(".steps").get_by_role("link", name="5", exact=True).click()
    first = asks(page, 5)
    expect(page.locator(".neighbours tbody td:first-child")).to_have_text([str(step) for step in range(1, 9)])
    reached = ["5", robot.names["actions"][2], robot.names["observations"][4], ""]
    expect(page.locator(".neighbours [aria-current] td")).to_have_text(reached)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    button(page, "One of several").click()
    page.locator("[data-key='1']").click()
    page.get_by_label("Find another state").fill("west room2")
    button(page.locator("#found"), "room2-west").click()
    button(page, f"Answer {first} or room2-west").click()
    robot.has(page, (5, *sorted([first, "room2-west"], key=robot.names["states"].index)))


def test_questions_from_hindsight_show_the_steps_that_followed(medusa, page):
    oracle = {"hindsight": True, "budget": 10, "cost": 0}
    experiment = medusa.create(oracle=oracle, learner={"reward_evidence": False}, pace="lockstep", seed=1)
    medusa.play_tiger(experiment, episodes=8)
    query = medusa("GET", f"{experiment}/queries?status=open")["items"][0]
    assert query["reason"] == "hindsight"
    step, episode = query["step"], f"{experiment}/episodes/{query['episode']}"
    page.goto(f"{medusa.url}/#/inbox?experiment={experiment.split('/')[-1]}")
    first = asks(page, step)
    expect(page.locator(".query")).to_contain_text(query["explanation"])
    expect(page.locator(".neighbours tbody td:first-child").last).to_have_text(str(min(step + 3, 20)))
    page.keyboard.press("1")
    eventually(lambda: (step, first) in answered(medusa, episode))

    button(page, "Find").click()
    worth = page.locator("#questions li button").first
    step, name = re.search(r"Step (\d+) of episode (\d+)", worth.inner_text()).groups()
    worth.click()
    first = asks(page, step)
    page.keyboard.press("1")
    eventually(lambda: (int(step), first) in answered(medusa, f"{experiment}/episodes/{name}"))


def test_the_card_gives_the_context_and_warns_of_an_impossible_answer(medusa, page):
    page.goto(f"{medusa.url}/#/inbox")
    expect(page.get_by_text("Nothing to answer")).to_be_visible()
    notes = {"time": "10:41:07", "context": {"video": "https://example.org/a.mp4"}}
    episode = start_asking(medusa, medusa.create(learner=ALWAYS), start={"tiger-right": 1}, **notes)
    assert asks(page, 0) == "tiger-right"
    expect(page.locator(".query")).to_contain_text(re.compile("asks at every step.*10:41:07"))
    expect(page.get_by_role("link", name="a.mp4")).to_have_attribute("rel", "noopener noreferrer")
    # The warning must also be in the reply to the repeat.
    lose_replies(page, WRITES, times=1)
    page.keyboard.press("2")
    expect(page.locator("#latest")).to_contain_text("tiger-left Stored, but the model gave it no chance")
    assert answered(medusa, episode) == [(0, "tiger-left")]


def test_an_action_is_an_answer_where_rewards_are_learned(medusa, page):
    experiment = medusa.create(model=DIALOGUE, prior={"learn": ["rewards"]}, pace="lockstep", seed=1)
    report = {"action": "ask", "observation": "desk", "readings": {"gaze": 0.25}}
    episode, advice = f"{experiment}/episodes/a", medusa("POST", f"{experiment}/episodes", id="a", unit="ann")
    while "query" not in advice:
        assert advice["step"] < 20
        advice = medusa("POST", f"{episode}/observations", step=advice["step"], **report)
    step, card = advice["step"], page.locator(".query")
    medusa("PATCH", experiment, oracle={"budget": 1})
    medusa("POST", f"{episode}/observations", step=step, **report)

    def wants_an_action():
        expect(card.locator("h2")).to_have_text(f"What would you have done at step {step}?")
        expect(page.locator("#desk")).not_to_have_attribute("aria-disabled", "true")

    def has(words, *expected):
        expect(page.locator("#given li").first).to_contain_text(words)
        assert answered(medusa, episode) == list(expected)

    page.goto(f"{medusa.url}/#/inbox")
    wants_an_action()
    expect(card).to_contain_text("unit ann")
    expect(card.locator(".neighbours tr").last).to_contain_text("desk gaze 0.25")
    # While states are being picked, a digit is no action.
    for key in "+1+2":
        page.keyboard.press(key)
    has("action: to-desk Stored", (step, "to-desk"))
    expect(page.locator("#desk")).not_to_have_attribute("aria-disabled", "true")
    page.keyboard.press("u")
    has("Taken back")
    wants_an_action()
    lose_replies(page, WRITES, times=1)
    card.locator("[data-action=ask]").click()
    has("action: ask Stored", (step, "ask"))

    page.reload()
    button(page, f"Change Step {step}").click()
    wants_an_action()
    expect(page.locator("#status")).to_contain_text("You answered action: ask")
    card.locator("[data-state=lift]").click()
    has("lift Stored", (step, "lift"))

    # A step that was not asked about has the states first, and the actions after.
    page.goto(address(medusa, episode))
    page.locator(".steps").get_by_role("link", name=str(step + 1), exact=True).click()
    assert asks(page, step + 1) in DIALOGUE["states"]
    card.locator("[data-action=to-lift]").click()
    has("action: to-lift Stored", (step, "lift"), (step + 1, "to-lift"))
    page.goto(address(medusa, episode))
    expect(page.locator(".steps tbody tr").last).to_contain_text("action: to-lift")

    start_asking(medusa, medusa.create(learner=ALWAYS))
    open_inbox(medusa, page)
    expect(card.locator("[data-action]")).to_have_count(0)
