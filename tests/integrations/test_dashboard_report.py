"""The one-file report, in headless Chromium."""

import subprocess

from conftest import BINARY
from playwright.sync_api import expect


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
