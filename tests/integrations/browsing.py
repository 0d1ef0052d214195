"""What the browser tests share."""

ALWAYS = {"query_rule": "always"}


def address(medusa, path):
    return f"{medusa.url}/#{path.removeprefix('/v1')}"


def button(within, name):
    return within.get_by_role("button", name=name)


def tab(page, name):
    page.get_by_label("This experiment").get_by_role("link", name=name).click()


def choose_file(page, label, text):
    page.get_by_label(label, exact=True).set_input_files({"name": "file", "mimeType": "", "buffer": text.encode()})


def answered(medusa, episode):
    """Each standing answer, as its step and its states."""
    steps = medusa("GET", f"{episode}/steps")["items"]
    return sorted((step["step"], *answer["states"]) for step in steps for answer in step["answers"])


def start_asking(medusa, experiment, **start):
    advice = medusa("POST", f"{experiment}/episodes", id="a/b?c", **start)
    assert "query" in advice
    return f"{experiment}/episodes/a%2Fb%3Fc"


def lose_replies(page, pattern, times):
    """The service gets these calls, and the page gets no reply."""

    def lose(route):
        route.fetch()
        route.abort()

    page.route(pattern, lose, times=times)
