"""An episode's page, in headless Chromium."""

import re

from browsing import ALWAYS, TIGER, address, start_asking
from playwright.sync_api import expect


def test_an_imported_episode_has_a_timeline(medusa, page):
    made = medusa("POST", "/v1/experiments", name="known", pomdp=TIGER, prior={"strength": 1e6, "unseen": 0})
    experiment = f"/v1/experiments/{made['id']}"
    # The second page of a long episode begins on a new tiger, which is heard twice and then seen.
    rows = (
        ["a,open-left,hear-left,"] * 250 + ["a,listen,hear-left,"] * 2 + ["a,listen,,"] * 8 + ["a,listen,,tiger-right"]
    )
    history = "\n".join(["episode,action,observation,state", *rows])
    assert medusa.http.post(f"{experiment}/history", content=history).is_success
    page.goto(address(medusa, f"{experiment}/episodes/a?from=250"))
    filtered, smoothed = (
        page.get_by_role("figure", name=name).locator("tbody tr") for name in ["Filtered", "Smoothed"]
    )
    expect(filtered.first.locator("td")).to_have_count(12)
    expect(filtered.first.locator("td").nth(1)).to_have_attribute("title", "tiger-left at step 251: 70%")
    expect(filtered.first.locator("td").nth(9)).to_have_attribute("title", "tiger-left at step 259: 84%")
    expect(smoothed.last.locator("td").first).to_have_attribute("title", re.compile("tiger-right at step 250: 9[89]"))
    expect(smoothed.locator(".marked")).to_have_attribute("title", re.compile("tiger-right at step 260"))


def test_open_queries_and_soft_observations_are_shown_as_they_are(medusa, page):
    experiment = medusa.create(learner=ALWAYS, oracle={"cost": 1 / 30})
    episode = start_asking(medusa, experiment)
    soft = {"likelihoods": {"hear-left": 0.1}, "other_likelihood": 0.9}
    medusa("POST", f"{episode}/observations", step=0, action="listen", **soft)
    page.goto(address(medusa, experiment))
    expect(page.locator(".figures .card").nth(2)).to_have_text("Queries2no budget · 2 open")
    expect(page.locator(".figures .card").nth(3)).to_have_text("Cost of queries0.0667at 0.0333 each")
    expect(page.locator("tr[id^=episode] td").nth(1)).to_have_text("–")
    page.goto(address(medusa, episode))
    expect(page.locator("[data-label=Observed]").first).to_have_text("hear-right (likelihood 0.9)")
