"""The list of experiments and their comparison, in headless Chromium."""

from browsing import TIGER, button
from playwright.sync_api import expect


def test_the_list_keeps_its_ticks_search_and_place(medusa, page):
    def create(name, strength):
        recipe = {"name": name, "pomdp": TIGER, "prior": {"strength": strength}, "learner": {"candidates": 1}}
        return "/v1/experiments/" + medusa("POST", "/v1/experiments", **recipe)["id"]

    weak, _, _ = create("weak guess", 1), create("fair guess", 10), create("strong guess", 1000)
    for number in range(15):
        create(f"another guess {number}", 1)
    page.goto(medusa.url)
    search = page.get_by_label("Search the experiments")
    for word in ["weak", "fair", "strong"]:
        search.fill(f"guess {word}")
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_label(f"Compare {word}").check()
    expect(page.get_by_text("2 ticked experiments are not shown")).to_be_visible()
    search.fill("guess")
    expect(page.locator("input:checked")).to_have_count(3)
    page.get_by_role("link", name="weak guess").click()
    expect(page.locator(".verdict")).to_be_visible()
    page.go_back()
    expect(search).to_have_value("guess")
    expect(page.get_by_role("link", name="weak guess")).to_be_in_viewport()

    button(page, "Compare 3").click()
    expect(page.get_by_role("row", name="prior.strength").locator("td")).to_have_text(["1", "10", "1,000"])
    expect(page.get_by_role("row", name="Net reward").locator("td")).to_have_text(["–"] * 3)
    expect(page.get_by_role("row", name="prior.guess")).to_have_count(0)
    medusa("DELETE", weak)
    expect(page.get_by_text("1 of these experiments has been deleted")).to_be_visible()
    expect(page.get_by_role("row", name="prior.strength").locator("td")).to_have_text(["10", "1,000"])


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
