"""An experiment's tabs, in headless Chromium."""

import json
import re

from browsing import ALWAYS, DIALOGUE, TIGER, address, button, choose_file, tab
from conftest import eventually
from playwright.sync_api import expect


def test_create_watch_and_download(medusa, page):
    page.goto(medusa.url)
    page.get_by_role("link", name="New experiment").click()
    page.get_by_label("Name").fill("doors")
    page.get_by_role("radio", name="tiger").check()
    page.get_by_label("Query budget").fill("20")
    button(page, "Create").click()
    expect(page.locator(".verdict")).to_contain_text("nothing yet")
    expect(page.get_by_text("none reported, or all 0")).to_be_visible()
    experiment = "/v1" + page.url.split("#")[1]
    tab(page, "Model")
    expect(page.locator(".dirichlet")).to_contain_text("barely touched")

    page.get_by_label("Search the probabilities").fill("hear")
    medusa.play_tiger(experiment, episodes=40)
    expect(page.locator(".dirichlet .component b").first).to_have_text(re.compile(r"0\.(7[5-9]|8|9[0-2])"))
    expect(page.get_by_label("Search the probabilities")).to_be_focused()
    tab(page, "Overview")
    expect(page.locator(".figures dd").first).to_have_text("800")
    expect(page.get_by_role("img", name="Return per episode")).to_be_visible()

    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Model (.pomdp)").click()
    assert "tiger-left" in download.value.path().read_text()
    page.locator("tr[id^=episode] a").first.click()
    expect(page.locator(".steps tbody tr")).to_have_count(21)
    expect(page.locator(".belief").first).to_contain_text("tiger-")
    button(page, "Leave out of learning").click()
    expect(page.get_by_text("not learned from")).to_be_visible()
    # The second click of a double one, after the button has turned into its opposite.
    sent = []
    page.on("request", lambda request: sent.append(request.method))
    button(page, "Learn from it").dispatch_event("click", {"detail": 2})
    page.wait_for_event("response")
    assert "PATCH" not in sent


def test_it_tells_what_was_learned(medusa, page):
    recipe = {"pomdp": TIGER.replace("0.7 0.3 0.3 0.7", "0.6 0.4 0.4 0.6"), "prior": {"learn": ["observations"]}}
    made = medusa("POST", "/v1/experiments", name="rough", pace="lockstep", seed=1, learner=ALWAYS, **recipe)
    experiment = f"/v1/experiments/{made['id']}"
    page.goto(address(medusa, experiment))
    expect(page.locator("#surprises")).to_contain_text("contradict no part of the guess")
    # The first steps bear the guess out, whatever the learner would have advised.
    opening = f"{experiment}/episodes/{medusa('POST', f'{experiment}/episodes')['episode']}/observations"
    for step in range(20):
        heard = "hear-right" if step in (1, 4, 6, 8) else "hear-left"
        medusa("POST", opening, step=step, action="listen", observation=heard, next_state="tiger-left", done=step == 19)
    medusa.play_tiger(experiment, episodes=29)
    finding = r"When listen ends in tiger-left, the sensors give hear-right (1\d|2[0-2])% .* The guess was 40%"
    expect(page.locator("#surprises")).to_contain_text(re.compile(finding))

    page.locator("#surprises li", has_text="ends in tiger-left").get_by_role("link", name="Over time").click()
    chart = page.get_by_role("img", name="observations/listen/tiger-left by step")
    expect(chart.locator(".readout").first.locator("b")).to_have_text(
        [re.compile(r"^step 1?\d$"), re.compile(r"0\.[5-7]"), re.compile(r"0\.[2-4]")]
    )
    expect(chart.locator(".readout").last.locator("b")).to_have_text(
        ["step 600", re.compile(r"0\.[789]"), re.compile(r"0\.[12]")]
    )

    tab(page, "Model")
    guess, learned = (page.get_by_role("figure", name=name).locator("tbody td").first for name in ["Guess", "Learned"])
    expect(guess).to_have_text("60%")
    expect(learned).to_have_text(re.compile(r"(7[89]|8\d|90)%"))
    page.get_by_label("Table", exact=True).select_option("What is observed after open-left")
    expect(guess).to_have_text("50%")

    tab(page, "Policy")
    change = "Where tiger-left is the likeliest state, it now chooses open-right at times when the guess chose listen"
    expect(page.locator("#changed")).to_contain_text(change)
    graph = page.get_by_role("img", name="A policy graph")
    eventually(lambda: graph.evaluate("image => image.naturalWidth"))


def test_it_tells_which_units_stand_out(medusa, page):
    experiment, worn = medusa.create(pace="lockstep", seed=1), "worn/<7>&co"
    page.goto(address(medusa, f"{experiment}/units"))
    expect(page.locator("#fleet")).to_contain_text("No episode names a unit")
    units = [(f"robot {number:02}", 40, 10) for number in range(29)] + [(worn, 200, 2)]
    history = "episode,unit,step,action,observation,state\n" + "".join(
        f"{episode},{unit},{step},listen,hear-{'right' if step % period == 1 else 'left'},tiger-left\n"
        for episode, (unit, steps, period) in enumerate(units)
        for step in range(steps)
    )
    assert medusa.http.post(f"{experiment}/history", content=history).is_success
    expect(page.locator("#fleet")).to_contain_text("Of 30 units, 1 stands out")
    expect(page.locator("#fleet li")).to_have_count(25)
    button(page, "Next").click()
    expect(page.locator("#fleet li")).to_have_count(5)
    page.get_by_label("Search the units").fill("17 robot")
    expect(page.locator("#fleet li a")).to_have_text(["robot 17"])

    tab(page, "Overview")
    expect(page.locator("#fit")).to_contain_text(re.compile(r"−0\.[34]\d* nats per step .* −0\.693 under the guess"))
    finding = re.compile(r"In hearing, \w+ comes up (4[5-9]|5[0-5])% of the time, and for the fleet (8[7-9]|9[0-2])%")
    expect(page.locator("#standouts li")).to_have_text([finding])
    page.locator("#standouts").get_by_role("link", name=worn).click()
    expect(page.locator("#differences")).to_contain_text(finding)
    right = page.locator(".dirichlet .component").first
    expect(right.locator("span.muted").first).to_have_text(re.compile(r"0\.(8[7-9]|9[0-2])"))
    expect(right.locator("b")).to_have_text(re.compile(r"0\.(4[5-9]|5[0-5])"))
    with page.expect_download() as download:
        page.get_by_role("link", name="Its model").click()
    assert download.value.path().read_text() == medusa.http.get(f"{experiment}/model", params={"unit": worn}).text
    tab(page, "Episodes")
    page.get_by_role("link", name="robot 03").click()
    expect(page.locator("#differences")).to_contain_text("does not stand out")


def test_it_tells_of_rewards_and_readings(medusa, page):
    page.goto(f"{medusa.url}/#/new")
    page.get_by_label("Name").fill("chair")
    choose_file(page, "Model file", json.dumps(DIALOGUE))
    expect(page.get_by_label("Model file’s text")).not_to_be_empty()
    page.get_by_label("What to learn").select_option("Rewards alone")
    button(page, "Check only").click()
    expect(page.locator("#outcome")).to_contain_text("It would learn the rewards, and 0 probabilities")
    button(page, "Create").click()
    wrong_trip = page.locator("#rewards tbody tr").first
    expect(wrong_trip).to_contain_text("from no report")
    experiment, rewards = "/v1" + page.url.split("#")[1], [{"action": "ask", "reward": -3, "done": True}]
    for trip in range(40):
        medusa("POST", f"{experiment}/episodes", id=f"trip{trip}", start={"desk": 1})
        action, reward = ("to-lift", -124) if trip % 2 else ("to-desk", 20)
        report = {"action": action, "reward": reward, "next_state": "lift", "readings": {"gaze": 1.4 + trip % 3 / 10}}
        medusa("POST", f"{experiment}/episodes/trip{trip}/observations", step=0, done=True, **report)
    expect(wrong_trip).to_contain_text(re.compile(r"any action.*−124.*guess −20.*20 reports"))
    expect(page.locator("#gauges tbody b").first).to_have_text(re.compile(r"0\.[45]"))
    page.get_by_role("link", name="trip39").click()
    expect(page.locator(".reading")).to_have_text("gaze 1.4")
    medusa("POST", f"{experiment}/episodes", id="hurried", rewards=rewards)
    page.goto(address(medusa, f"{experiment}/episodes/hurried"))
    expect(page.locator("#own-rewards li")).to_have_text(["−3 for ask ends it"])


def test_it_tells_of_overlooked_outcomes_and_of_a_poor_fit(medusa, page):
    def create(**prior):
        perfect = TIGER.replace("0.7 0.3 0.3 0.7", "1 0 0 1")
        made = medusa("POST", "/v1/experiments", name="sure", pomdp=perfect, prior=prior, pace="lockstep", seed=1)
        history = "episode,step,action,observation,state\n" + "".join(
            f"{at // 20},{at % 20},listen,hear-{'right' if at % 5 == 4 else 'left'},tiger-left\n" for at in range(400)
        )
        assert medusa.http.post(f"/v1/experiments/{made['id']}/history", content=history).is_success
        return f"/v1/experiments/{made['id']}"

    page.goto(address(medusa, create()))
    finding = r"overlooked When listen ends in tiger-left, the sensors give hear-right (1[7-9]|2[0-3])%"
    expect(page.locator("#surprises")).to_contain_text(re.compile(finding))
    tab(page, "Model")
    page.get_by_label("Table", exact=True).select_option("What is observed after listen")
    expect(page.locator(".marked").first).to_have_attribute("title", re.compile("tiger-left → hear-right"))

    page.goto(address(medusa, create(unseen=0)))
    expect(page.locator("#misfits")).to_contain_text('rules out "hear-right"')
    expect(page.locator(".verdict.learning")).to_contain_text("does not predict the data well")


def test_an_admin_changes_only_the_settings_that_were_edited(medusa, page):
    experiment = medusa.create(oracle={"budget": 5, "cost": 2})
    page.goto(address(medusa, f"{experiment}/settings"))
    page.get_by_label("name").fill("renamed")
    medusa("PATCH", experiment, inbox={"size": 9})
    page.get_by_label("budget").fill("50")
    page.get_by_label("cost").fill("")
    page.get_by_label("query rule").select_option("never")
    page.get_by_label("never explore").select_option(["open-left", "open-right"])
    page.get_by_label("reliability").fill("0")
    button(page, "Save").click()
    expect(page.locator("#outcome")).to_contain_text("reliability must be above 0")
    page.get_by_label("reliability").fill("0.9")
    button(page, "Save").click()
    expect(page.get_by_role("heading", name="renamed")).to_be_visible()
    expect(page.get_by_label("size")).to_have_value("9")
    now = medusa("GET", experiment)
    assert [now["oracle"].get(name) for name in ["budget", "cost", "reliability"]] == [50, None, 0.9]
    assert (now["learner"]["query_rule"], now["learner"]["never_explore"]) == ("never", ["open-left", "open-right"])


def test_thousands_of_probabilities_can_be_searched(medusa, page):
    states = [f"s{at}" for at in range(2500)]
    sensors = [{"outcomes": {"on": 0.7, "off": 0.3}}]
    model = {"discount": 0.5, "states": states, "actions": ["wait"], "observations": ["on", "off"], "sensors": sensors}
    model |= {"transitions": [{"outcomes": {"=": 1}}], "rewards": [{"state": "s0", "reward": 1}]}
    page.goto(address(medusa, medusa.create(model=model, learner={"candidates": 2}) + "/model"))
    expect(page.locator("#probabilities .pager")).to_contain_text("Page 1 of 125")
    button(page, "Next").click()
    expect(page.locator(".dirichlet h3").first).to_have_text("observations/wait/s20")
    page.keyboard.press("/")
    page.keyboard.type("S2498")
    expect(page.locator(".heat").first.locator("tbody th")).to_have_text(["s2498"])
    page.get_by_label("Search the probabilities").fill("S2499")
    expect(page.locator(".dirichlet h3")).to_have_text(["observations/wait/s2499"])
