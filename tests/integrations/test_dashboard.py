"""The dashboard in headless Chromium."""

import json
import re
import subprocess

from browsing import ALWAYS, DIALOGUE, address, answered, button, choose_file, lose_replies, start_asking, tab
from conftest import BINARY, ENVIRONMENT, eventually
from playwright.sync_api import expect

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


def make_key(medusa, role):
    command = [BINARY, "keys", "create", role, "--role", role]
    return subprocess.check_output(command, cwd=medusa.folder, env=ENVIRONMENT, text=True).strip()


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


def test_an_uploaded_model_is_faulted_by_line(medusa, page, tmp_path):
    file = tmp_path / "mine.pomdp"

    def upload(text):
        file.write_text(text, encoding="utf-16")
        page.get_by_label("Model file", exact=True).set_input_files(file)
        expect(page.locator("[name=pomdp]")).to_have_value(text)

    page.goto(f"{medusa.url}/#/new")
    upload(TIGER.replace("T: listen", "T: lisen"))
    button(page, "Create").click()
    expect(page.locator("#outcome li")).to_contain_text(re.compile(r'Line 7.*did you mean "listen".*T: lisen identity'))
    area = page.locator("[name=pomdp]")
    area.fill(area.input_value().replace("T: lisen", "T: open-left uniform\nT: lisen"))
    button(page, "Line 7").click()
    assert area.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)") == "T: lisen identity"
    upload(TIGER)
    button(page, "Check only").click()
    expect(page.locator("#outcome")).to_contain_text("20 probabilities in 10 Dirichlets")
    assert medusa("GET", "/v1/experiments")["items"] == []
    page.get_by_label("Query budget").fill("3")
    expect(page.locator("#outcome")).to_be_empty()
    button(page, "Create").click()
    expect(page.get_by_role("heading", name="mine")).to_be_visible()

    choose_file(page, "Import history", "action,observation\nlisen,hear-left\n")
    expect(page.locator("#toast.failed")).to_contain_text(re.compile("Nothing was imported.*Line 2", re.DOTALL))
    choose_file(page, "Import history", "action,observation\nlisten,hear-left\n")
    expect(page.locator("#toast.done")).to_contain_text("Imported 1 step and 0 answers.")
    expect(page.locator(".figures dd").first).to_have_text("1")
    tab(page, "Settings")
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete experiment").click()
    expect(page.get_by_text("No experiments yet")).to_be_visible()


def test_a_draft_lasts_and_is_created_once(medusa, page):
    page.goto(f"{medusa.url}/#/new")
    page.get_by_label("Name").fill("draft")
    page.locator("[name=pomdp]").fill(TIGER)
    page.get_by_label("Steps that a guess is worth").fill("5")
    page.get_by_text("Or give Dirichlets").click()
    choose_file(page, "Prior file", '{"strength": 7}')
    expect(page.locator("[name=prior]")).not_to_be_empty()
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("heading", name="Nothing to answer")).to_be_visible()
    page.go_back()
    expect(page.locator("[name=pomdp]")).to_have_value(TIGER)
    page.reload()
    expect(page.locator("[name=pomdp]")).to_have_value(TIGER)
    button(page, "Create").click()
    expect(page.locator("#outcome")).to_contain_text("the form gives 5 and the prior file 7")

    page.locator("[name=prior]").fill("")
    page.locator("[name=pomdp]").fill("discount: 0.5\nstates: 130\nactions: 1\nobservations: 1\nO: * uniform\n")
    button(page, "Create").click()
    expect(page.locator("#outcome li").last).to_have_text("And 30 more faults.")
    page.locator("[name=pomdp]").fill(TIGER + "T: nowhere identity\n" * 30)
    button(page, "Create").click()
    expect(page.locator("#outcome li").last).to_contain_text("stopped after 20 faults")

    page.get_by_label("Steps that a guess is worth").fill("-1")
    page.get_by_role("radio", name="tiger").check()
    lose_replies(page, "**/v1/experiments", times=1)
    button(page, "Create").click()
    expect(page.locator("#outcome")).to_contain_text("cannot be reached")
    button(page, "Create").click()
    expect(page.get_by_role("heading", name="draft")).to_be_visible()
    assert len(medusa("GET", "/v1/experiments")["items"]) == 1
    page.goto(f"{medusa.url}/#/new")
    expect(page.get_by_label("Name")).to_be_empty()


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
    expect(page.get_by_role("row", name="prior.guess")).to_have_count(0)
    medusa("DELETE", weak)
    expect(page.get_by_text("1 of these experiments has been deleted")).to_be_visible()
    expect(page.get_by_role("row", name="prior.strength").locator("td")).to_have_text(["10", "1,000"])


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
    page.goto(address(medusa, medusa.create(model=model, learner={"candidates": 2}) + "/model"))
    expect(page.locator("#probabilities .pager")).to_contain_text("Page 1 of 125")
    button(page, "Next").click()
    expect(page.locator(".dirichlet h3").first).to_have_text("observations/wait/s20")
    page.keyboard.press("/")
    page.keyboard.type("S2498")
    expect(page.locator(".heat").first.locator("tbody th")).to_have_text(["s2498"])
    page.get_by_label("Search the probabilities").fill("S2499")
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


def test_it_says_when_the_service_is_away_and_recovers(medusa, page):
    page.goto(medusa.url)
    expect(page.get_by_text("No experiments yet")).to_be_visible()
    medusa.kill()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    medusa.start()
    medusa.create(name="back")
    expect(page.get_by_role("link", name="back")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_report_can_be_searched(medusa, page, tmp_path):
    names = medusa("GET", medusa.create(world="4x3") + "/names")
    last_row = f"transitions/{names['actions'][-1]}/{names['states'][-1]}"
    subprocess.run(
        [BINARY, "simulate", "4x3", "--steps", "100", "--runs", "10", "--report", "run.html"], cwd=tmp_path, check=True
    )
    page.goto((tmp_path / "run.html").as_uri())
    page.get_by_label("Search the probabilities").fill("slips")
    expect(page.locator(".dirichlet:visible h3")).to_have_text(["motion"])
    # Not the first of the rows that share the Dirichlet, which is the only one shown.
    page.get_by_label("Search the probabilities").fill(last_row)
    expect(page.locator(".dirichlet:visible h3")).to_have_text(["motion"])
