"""The form for a new experiment, in headless Chromium."""

import re

from browsing import TIGER, button, choose_file, lose_replies, tab
from playwright.sync_api import expect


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
