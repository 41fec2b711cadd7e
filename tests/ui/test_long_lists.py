"""The reader keeps their place in long threads and lists, and finds their way in them."""

import re

from playwright.sync_api import expect

from tests.support.api import assistant, user
from tests.support.browsers import address, card, press, visit
from tests.support.servers import eventually


def numbered(first, last):
    return [user(f"Message {number}.") for number in range(first, last + 1)]


def test_a_long_thread_opens_at_its_end_pages_both_ways_and_keeps_the_place(page, thread):
    thread.say(*numbered(1, 1000))
    thread.post("/rollbacks", to_seq=400)
    answers, messages = [], page.locator("article")
    page.on("response", listener := lambda answer: f"{thread.path}/" in answer.url and answers.append(answer))
    visit(page, address(thread))
    expect(page.get_by_text("Message 400.")).to_be_in_viewport()
    expect(messages).to_have_count(50)
    page.remove_listener("response", listener)
    assert sum(len(answer.json().get("items", ())) for answer in answers) < 200

    press(page, "Show earlier messages")
    expect(messages).to_have_count(100)
    expect(page.get_by_text("Message 351.")).to_be_in_viewport()
    read = messages.filter(has_text="Message 305.").filter(has_text="#305")
    read.scroll_into_view_if_needed()
    place = read.bounding_box()
    thread.say(*numbered(1001, 1060))
    expect(messages).to_have_count(160)
    assert read.bounding_box() == place
    page.get_by_text("#305", exact=True).click()
    expect(page.get_by_text("Event #305")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(read).to_be_in_viewport()
        assert abs(read.bounding_box()["y"] - place["y"]) < 2

    page.get_by_text("Go to the first message").click()
    expect(page.get_by_text("Message 1.")).to_be_in_viewport()
    page.get_by_text("Show later messages").click()
    expect(messages).to_have_count(100)
    expect(page.get_by_text("Message 50.")).to_be_in_viewport()
    page.get_by_text("Go to the newest").click()
    expect(page.get_by_text("Message 1060.")).to_be_in_viewport()


def test_a_list_and_the_chart_keep_their_pages(page, thread):
    thread.say(*numbered(1, 230))
    visit(page, address(thread, "/events"))
    page.get_by_text("Show earlier events").click()
    row = card(page, "Event timeline").get_by_text("Message 40.")
    row.click()
    expect(page.get_by_text("Event #40")).to_be_visible()
    thread.say(*numbered(231, 260))
    page.go_back()
    expect(row).to_be_in_viewport()

    # With pages of two, three contexts are enough.
    small = re.compile("contexts.*limit=150")
    page.route(small, lambda route: route.continue_(url=route.request.url.replace("limit=150", "limit=2")))
    contexts = [thread.context(500 + size)["id"] for size in range(3)]
    visit(page, address(thread, "/contexts"))
    page.get_by_text("Chart earlier calls").click()
    expect(page.locator(".point")).to_have_count(3)
    page.locator(".point").first.click()
    expect(page).to_have_url(re.compile(contexts[0]))
    page.go_back()
    expect(page.locator(".point")).to_have_count(3)
    page.unroute(small)


def test_a_search_shows_the_match_tells_neighbours_apart_and_leads_into_the_conversation(page, agent, thread):
    long = "Lorem ipsum dolor sit amet. " * 170 + "We met at the Café Einstein. " + "And so on. " * 300
    thread.say(*numbered(1, 60), user(long), user("Is the café open?"), assistant("Until six."), *numbered(64, 130))
    eventually(lambda: not agent.post("/search", query="cafe")["pending"])
    visit(page, address(agent, "/search?q=cafe"))
    matching, nearby = page.locator("ol.rows").first, page.locator(".subhead + ol.rows")
    expect(matching.locator("mark")).to_have_text(["café", "Café"])
    expect(nearby).to_contain_text("Until six.")
    expect(nearby.locator("mark")).to_have_count(0)
    matching.get_by_text("Einstein").click()
    expect(card(page, "Conversation").locator("mark")).to_have_text("Café")
    expect(card(page, "Conversation").locator("mark")).to_be_in_viewport()


def test_threads_are_listed_by_last_activity_and_filtered_as_you_type(page, agent):
    for name, request in (("a", "Book a table at the Café"), ("b", "Refund my order"), ("c", "Plan a trip")):
        agent.thread(name).say(user(request))
    agent.thread("a").say(assistant("Booked."))
    visit(page, address(agent))
    titles = card(page, "Threads").locator("strong")
    expect(titles).to_have_text(["Book a table at the Café", "Plan a trip", "Refund my order"])
    page.get_by_label("Filter by name or title").press_sequentially("cafe")
    expect(titles).to_have_text(["Book a table at the Café"])
    titles.click()
    page.go_back()
    expect(titles).to_have_text(["Book a table at the Café"])
