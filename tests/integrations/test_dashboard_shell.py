"""What holds on every page: names stay text, and an outage is shown, in headless Chromium."""

from browsing import ALWAYS, address, start_asking
from playwright.sync_api import expect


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
        (f"{experiment}/model", ".dirichlet"),
        (f"{experiment}/model", ".heat"),
        (f"{experiment}/settings", "#settings select[multiple]"),
        (episode, ".steps"),
        ("/inbox", ".query"),
        (compared, "table"),
    ]:
        page.goto("about:blank")
        page.goto(address(medusa, path))
        expect(page.locator(last).first).to_contain_text(name)
        expect(page.locator(".x, a[href^=javascript]")).to_have_count(0)
    page.goto(f"{medusa.url}/#/..{experiment}/history")
    expect(page.locator("main")).to_have_text("No such page.")


def test_it_says_when_the_service_is_away_and_recovers(medusa, page):
    page.goto(medusa.url)
    expect(page.get_by_text("No experiments yet")).to_be_visible()
    medusa.kill()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    medusa.start()
    medusa.create(name="back")
    expect(page.get_by_role("link", name="back")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
