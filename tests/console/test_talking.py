from playwright.async_api import expect

from tests.console.visitor import MARKUP, Visitor
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import Break, Providers


async def say(visitor: Visitor, message: str) -> None:
    await visitor.page.get_by_label("Message").fill(message)
    await visitor.page.keyboard.press("Enter")


async def test_a_model_streams_its_reply_and_shows_the_memories_that_it_used(
    providers: Providers, api: Api, cluster: Cluster, visitor: Visitor
) -> None:
    page, log = visitor.page, visitor.page.get_by_role("log")
    await api.ingest(f"I am allergic to peanuts {MARKUP}", "me")
    await visitor.arrive(await cluster.serve(api), api.key)
    await visitor.open("Models")
    await visitor.press("Set key", page.get_by_role("row", name="OpenAI"))
    await visitor.answer("Save", **{"API key": "sk-console-0123456789"})
    await visitor.sees("****6789")

    await visitor.open("Chat")
    await expect(page.get_by_label("Model")).not_to_have_value("")
    await page.get_by_label("Model").fill("openai/m")
    providers.will(Break("hang"), f"Try an apple. {MARKUP}")
    await say(visitor, "Suggest a snack")
    await visitor.sees("So far", within=log)
    await visitor.press("Stop")
    await eventually(lambda: not providers.hanging)
    await expect(page.get_by_label("Message")).to_have_value("Suggest a snack")
    await visitor.press("Send")
    await log.get_by_text("Used 1 memory").click()
    await visitor.sees(f"Try an apple. {MARKUP}", f"peanuts {MARKUP}", within=log)
    assert providers.seen[-1].headers["authorization"] == "Bearer sk-console-0123456789"
    assert "Suggest a snack" in await api.texts("me")

    await page.get_by_label("User").fill("bob")
    await say(visitor, "Hi")
    await visitor.sees("Hello.", "Used no memories", within=log)
    assert "snack" not in providers.seen[-1].text
    await visitor.open("Models")
    await visitor.sees("openai/m3")


async def test_a_block_is_made_answers_live_and_is_archived(
    providers: Providers, api: Api, cluster: Cluster, visitor: Visitor
) -> None:
    log = visitor.page.get_by_role("log")
    await visitor.arrive(await cluster.serve(api), api.key)
    await visitor.open("Blocks")
    await visitor.press("Make the first block")
    await expect(visitor.dialog.get_by_label("Model")).not_to_have_value("")
    await visitor.answer("Create", Name="guide", Model="ollama/m", Description=MARKUP)
    await visitor.press("Start")
    await visitor.sees("Active", "Live", MARKUP)
    scope = (await api.call("GET", "/api/blocks/guide"))["memoryScope"]
    await api.ingest("The hotel is in Lisbon", **scope)

    providers.will(f"In Lisbon. {MARKUP}", Break("hang"))
    await say(visitor, "Where is the hotel?")
    await log.get_by_text("Used 1 memory").click()
    await visitor.sees("The hotel is in Lisbon", within=log)
    await api.call("POST", "/api/blocks/guide/chat", message="From elsewhere")
    said = ["Where is the hotel?", f"In Lisbon. {MARKUP}", "From elsewhere", "So far"]
    await expect(log.locator(".bubble")).to_have_text(said)

    await visitor.press("Configure")
    await visitor.answer("Save", Goals="Be brief")
    await visitor.sees("GoalsBe brief")
    await visitor.press("Reset")
    await visitor.answer("Reset")
    await visitor.sees("Nothing has been said yet")
    await expect(log.locator(".bubble")).to_have_count(0)
    await visitor.press("Archive")
    # The socket may tell of the change before the page has left the block.
    with visitor.expecting(404):
        await visitor.answer("Archive")
        await visitor.press("Restore")
        await visitor.sees("guideSleeping")
