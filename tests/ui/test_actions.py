"""Each action does in the service what its button says."""

import re

from playwright.sync_api import expect

from tests.support.api import assistant, cell, user
from tests.support.browsers import address, visit
from tests.support.runs import chatter


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_pinning_a_hidden_cell_brings_it_back(page, thread):
    thread.put(policy={"max_cells": 1})
    thread.append(cell("old", "Matters"), cell("new", "Does not"))
    visit(page, address(thread, "/cells"))
    press(page, "Pin old")
    expect(page.get_by_role("button", name="Unpin old")).to_be_focused()
    assert [(c["id"], c["pinned"]) for c in thread.get("/working-memory")["scopes"]["notes"]] == [("old", True)]


def test_an_edit_is_saved_unless_the_document_changed_meanwhile(page, thread):
    thread.put("/document", text="One\r\n")
    visit(page, address(thread, "/document"))
    dialog = page.get_by_role("dialog")
    press(page, "Edit")
    dialog.get_by_role("textbox").fill("One\nTwo")
    press(dialog, "Save")
    expect(page.get_by_role("region", name="Document")).to_contain_text("Revision 2")
    assert thread.get("/document")["text"] == "One\r\nTwo"

    press(page, "Edit")
    dialog.get_by_role("textbox").fill("Mine")
    thread.put("/document", text="Theirs")
    press(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("another revision")
    expect(dialog.get_by_role("textbox")).to_have_value("Mine")
    assert thread.get("/document")["text"] == "Theirs"


def test_compacting_leads_to_the_before_and_after(page, thread):
    thread.say(*chatter(80))
    visit(page, address(thread))
    press(page, "Compact")
    page.get_by_label("Recent tokens to keep").fill("0")
    press(page.get_by_role("dialog"), "Compact")
    expect(page.get_by_role("region", name="After")).to_contain_text("## Summary")
    assert [attempt["outcome"] for attempt in thread.every("/compactions")] == ["accepted"]


def test_a_rollback_goes_to_the_slider_and_hides_nothing_unseen(page, thread):
    thread.say(user("Keep"), assistant("Drop"))
    visit(page, address(thread, "?at=1"))
    dialog = page.get_by_role("dialog")
    press(page, "Roll back to here")
    thread.say(user("Unseen"))
    press(dialog, "Roll back")
    expect(dialog.get_by_role("alert")).to_contain_text("The stream has moved on")
    press(dialog, "Cancel")

    expect(page.get_by_text("#1 of 3")).to_be_visible()
    press(page, "Roll back to here")
    press(dialog, "Roll back")
    expect(page.get_by_text("Live at #4")).to_be_visible()
    assert thread.messages() == [user("Keep")]


def test_calls_are_approved_and_denied_one_by_one(page, thread):
    calls = [{"id": "a", "tool_call": {"name": "refund", "amount": 40}}, {"id": "b", "tool_call": "close the account"}]
    checkpoint = thread.post("/checkpoints", state={}, pending=calls)
    visit(page, address(thread, "/approvals"))
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Approve").first.click()
    expect(dialog).to_contain_text('"amount": 40')
    press(dialog, "Approve")
    expect(page.get_by_role("button", name="Deny")).to_have_count(1)
    press(page, "Deny")
    dialog.get_by_label("Reason").fill("Ask first")
    press(dialog, "Deny")
    expect(page.get_by_role("region", name="Decided")).to_contain_text("Ask first")
    decisions = thread.get(f"/checkpoints/{checkpoint['id']}")["decisions"]
    assert [(d["id"], d["approved"], d["reason"]) for d in decisions] == [("a", True, None), ("b", False, "Ask first")]


def test_nothing_is_erased_until_it_is_confirmed(page, thread):
    thread.say(user("Private"), user("Public"))
    visit(page, address(thread, "/events/1"))
    dialog = page.get_by_role("dialog")
    press(page, "Erase event")
    press(dialog, "Erase for good")
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was erased")
    assert len(thread.messages()) == 2
    dialog.get_by_role("textbox").fill("erase")
    press(dialog, "Erase for good")
    expect(page.get_by_text("This event was erased")).to_be_visible()
    assert thread.messages() == [user("Public")]

    press(page, "Erase thread")
    dialog.get_by_role("textbox").fill(thread.name)
    press(dialog, "Erase for good")
    expect(page).to_have_url(re.compile(f"{address(thread.agent)}$"))
    assert thread.messages() == []
