"""Signing in, and what each key is offered, in headless Chromium."""

import json

from browsing import ALWAYS, address, answered, button, make_key, start_asking
from conftest import eventually
from playwright.sync_api import expect


def test_a_viewer_is_offered_only_what_it_may_do(serve, page):
    medusa = serve("--require-keys")
    page.goto(medusa.url)
    page.get_by_label("Access key").fill(make_key(medusa, "viewer"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("No experiments yet")).to_be_visible()
    expect(page.get_by_role("link", name="Create one")).to_have_count(0)
    medusa.http.headers["Authorization"] = f"Bearer {make_key(medusa, 'admin')}"
    experiment = medusa.create(learner=ALWAYS)
    start_asking(medusa, experiment)
    page.goto(address(medusa, f"{experiment}/settings"))
    expect(page.locator(".settings")).to_contain_text("learner.query_rule")
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    page.get_by_role("link", name="See 1 query").click()
    expect(page.locator(".query").get_by_role("button")).to_have_text(["→Skip"])


def test_an_old_key_does_not_block_a_service_that_needs_none(medusa, page):
    page.goto(medusa.url)
    page.evaluate("localStorage.setItem('medusa-key', 'old')")
    page.reload()
    expect(page.get_by_role("link", name="Create one")).to_be_visible()
    expect(button(page, "Sign out")).to_be_hidden()


def test_keys_decide_what_is_seen(serve, page):
    medusa = serve("--require-keys")
    assert medusa.http.get("/ui/table").status_code == 401
    medusa.http.headers["Authorization"] = f"Bearer {make_key(medusa, 'admin')}"
    mine, other = medusa.create(name="mine", learner=ALWAYS), medusa.create(name="other", learner=ALWAYS)
    episode, _ = start_asking(medusa, mine), start_asking(medusa, other)
    secret = medusa("POST", "/v1/keys", name="phone", role="oracle", experiment=mine.split("/")[-1])["secret"]

    page.goto(medusa.url)
    page.get_by_label("Access key").press("Escape")
    page.get_by_label("Access key").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_text("That key is unknown")).to_be_visible()
    page.get_by_label("Access key").fill(secret)
    button(page, "Sign in").click()
    expect(page.locator("tbody th a:first-child")).to_have_text(["mine"])
    expect(page.get_by_role("link", name="New experiment")).to_have_count(0)
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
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
    parts = ["", "/surprises", "/model", "/tables", "/probabilities", "/policy", "/decisions", "/settings", "/states"]
    parts += ["/dirichlets/0", "/dirichlets/0/trend", "/questions", "/estimates", "/fit"]
    parts += ["/units", "/fleet", "/standouts", "/unit?unit=a", "/differences?unit=a"]
    parts += [
        "/episodes",
        *(f"/episodes/a%2Fb%3Fc{rest}" for rest in ["", "/timeline", "/queries/0", "/queries/0/status"]),
    ]
    lists = [f"/compare?ids={id_}", f"/inbox?experiment={id_}", f"/inbox/open?experiment={id_}", "/new"]
    for fragment in lists + [path + part for part in parts]:
        assert medusa.http.get(f"/ui{fragment}", headers={"Authorization": f"Bearer {secret}"}).status_code == 403
    button(page, "Sign out").click()
    expect(page.get_by_label("Access key")).to_be_visible()
