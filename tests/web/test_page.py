"""The web page, in headless Chromium."""

import json
import re

from playwright.sync_api import expect

PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def call(name, arguments):
    function = {"name": name, "arguments": arguments}
    return {
        "role": "assistant",
        "tool_calls": [{"id": "c", "type": "function", "function": function}],
    }


def result(text):
    return {"role": "tool", "tool_call_id": "c", "content": text}


def expect_chat(page, *texts):
    expect(page.locator(".turn .prose")).to_have_text(list(texts))


def test_it_needs_the_token_and_keeps_it_out_of_the_address(project, page):
    project.chat("private words")
    page.goto(project.url)
    expect(page.get_by_text("This page needs its link")).to_be_visible()
    assert "private" not in page.content()
    page.goto(project.link)
    expect_chat(page, "private words")
    assert project.token not in page.url
    page.reload()
    expect_chat(page, "private words")


def test_a_turn_reads_as_a_chat(project, page):
    (project.folder / "app.py").write_text("old line\n")
    image = {"type": "image_url", "image_url": {"url": PIXEL}}
    project.commit(
        {"role": "user", "content": [{"type": "text", "text": "Fix **this**"}, image]}
    )
    (project.folder / "app.py").write_text("new line\n")
    project.commit(
        [call("edit", '{"path": "app.py"}'), result("saved")],
        "--set=id=9007199254740993",
    )
    page.goto(project.link)

    expect(page.locator(".prose strong")).to_have_text("this")
    expect(page.locator(".turn img")).to_have_js_property("naturalWidth", 1)
    turn = page.locator(".turn").last
    expect(turn.locator(".tool summary")).to_contain_text("app.py")
    expect(turn).not_to_contain_text("saved")
    page.keyboard.press("o")
    expect(turn).to_contain_text("saved")
    expect(turn.locator(".removed")).to_have_text("-old line")
    expect(turn.locator(".added")).to_have_text(["+ 9007199254740993", "+new line"])


def test_a_hostile_message_stays_text(project, page):
    tag = "<img/src=x/onerror=window.ran=1><script>window.ran=1</script>"
    text = f"""{tag}

<iframe src="https://example.invalid/"></iframe><style>body {{ display: none }}</style>

[a](javascript:window.ran=1) [b](JaVa&#x53;cript:window.ran=1) [c](data:text/html,x) [d](/#token=x)
<javascript:window.ran=1> ![e](https://example.invalid/e.png) [f](https://example.invalid/ "\\" onfocus=\\"window.ran=1")

```" onmouseover="window.ran=1
code
```"""
    drawing = "data:image/svg+xml;base64,PHN2ZyBvbmxvYWQ9IndpbmRvdy5yYW49MSIvPg=="
    images = [
        {"type": "image_url", "image_url": {"url": url}}
        for url in (drawing, "https://example.invalid/")
    ]
    name = tag.replace("=", "")
    (project.folder / "<b>.html").write_text(tag)
    project.commit(
        [
            {"role": "user", "content": [{"type": "text", "text": text}, *images]},
            call(tag, tag),
            result(tag),
        ],
        *["--on", tag, "-m", tag, "--label", tag, "--set", f"{name}={json.dumps(tag)}"],
        *["--attach", f"{name}=<b>.html", "--meta", f"model={tag}"],
    )
    page.goto(project.link)
    expect(page.locator(".prose")).to_contain_text(tag)
    page.keyboard.press("o")
    expect(page.locator(".added").last).to_have_text(f"+{tag}")
    with page.expect_download() as saved:
        page.locator(".download").click()
    assert saved.value.path().read_text() == tag
    page.fill("#search", "onerror")
    expect(page.locator(".excerpt").first).to_be_visible()

    expect(
        page.locator(
            "body :is(script, iframe, style, [onerror], [onfocus], [onmouseover])"
        )
    ).to_have_count(0)
    links = page.locator(".prose a").evaluate_all(
        "links => links.map(link => link.href)"
    )
    assert links == ["https://example.invalid/e.png", "https://example.invalid/"]
    assert page.evaluate("window.ran") is None


def test_reset_undo_edit_and_fork_by_keyboard(project, page):
    project.chat("one", "two", "three")
    page.goto(project.link)
    expect_chat(page, "one", "two", "three")
    page.keyboard.press("g")
    expect(page.locator(".turn[aria-current]")).to_contain_text("one")
    page.keyboard.press("j")
    expect(page.locator(".turn[aria-current]")).to_contain_text("two")
    page.keyboard.press("r")
    expect_chat(page, "one", "two")
    expect(page.locator(".row.abandoned")).to_contain_text("three")
    assert project.previews() == ["one", "two"]
    page.locator("#toast").get_by_role("button", name="Undo").click()
    expect_chat(page, "one", "two", "three")
    expect(page.locator("#toast")).to_contain_text("Undid")
    page.keyboard.press("U")
    expect(page.locator("#toast")).to_contain_text("Redid")
    expect_chat(page, "one", "two")
    page.keyboard.press("u")
    expect_chat(page, "one", "two", "three")

    page.keyboard.press("e")
    page.locator("textarea").fill("better")
    page.keyboard.press("Control+Enter")
    expect(page.locator("dialog")).to_have_count(0)
    expect_chat(page, "one", "two", "better")
    page.keyboard.press("f")
    page.keyboard.type("a b\n")
    expect(page.get_by_role("alert")).to_contain_text("cannot name a branch")
    page.locator("dialog input").fill("app/7")
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text("app/7")
    assert project.previews("app/7") == project.previews() == ["one", "two", "better"]


def test_forks_have_links_and_stand_side_by_side(project, page):
    project.chat("shared", "left behind")
    project.convo("reset", "1")
    project.convo("branch", "side")
    project.chat("this way")
    project.chat("that way", on="side")
    page.goto(project.link + "&branch=main&turn=2")
    expect(page.locator("#fork-count")).to_have_text("3 paths")
    page.locator(".row.abandoned").click()
    expect_chat(page, "shared", "left behind")
    page.reload()
    expect(page.locator("#title")).to_have_text("Abandoned path")
    page.go_back()
    expect_chat(page, "shared", "this way")

    page.get_by_role("button", name="Compare").click()
    page.keyboard.type("side\n")
    expect(page.locator(".parting")).to_contain_text("They share 1 turn")
    expect_chat(page, "this way", "that way")


def test_it_follows_an_agent_and_keeps_open_what_was_opened(project, page):
    page.goto(project.link)
    expect(page.get_by_text("No conversations yet")).to_be_visible()
    project.commit([call("look", "{}"), result("found it")])
    page.locator(".tool summary").click()
    project.chat("next question")
    expect_chat(page, "next question")
    expect(page.get_by_text("found it")).to_be_visible()


def test_a_long_conversation_is_drawn_only_in_part(project, page):
    turns = [
        {"role": ("assistant", "user")[n % 2], "content": f"message {n}."}
        for n in range(1, 10_001)
    ]
    project.convo("import", "-", "--into", "main", stdin=json.dumps(turns))
    page.goto(project.link)
    expect(page.locator(".turn").last).to_contain_text("message 10000.")
    expect(page.locator(".turn").last).to_be_in_viewport()
    page.fill("#search", "MESSAGE 4321.")
    page.locator(".excerpt").click()
    expect(page).to_have_url(re.compile("turn=4321"))
    expect(page.locator(".turn[data-turn='4321']")).to_be_in_viewport()
    expect(page.locator(".row[aria-current]")).to_contain_text("message 4321.")
    page.locator(".chat").evaluate("chat => chat.scrollTop = 0")
    expect(page.locator(".turn[data-turn='4280']")).to_be_attached()
    assert page.locator(".turn, .row").count() < 300
