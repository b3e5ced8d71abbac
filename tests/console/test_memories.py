import json

from playwright.async_api import expect

from tests.console.visitor import MARKUP, Visitor
from tests.support.cluster import Api, Cluster


async def test_a_memory_of_markup_stays_text_from_its_first_step_to_its_end(
    api: Api, cluster: Cluster, visitor: Visitor
) -> None:
    page, keyboard, user = visitor.page, visitor.page.keyboard, f"{MARKUP}/#?&"
    await visitor.arrive(await cluster.serve(api), "rtv_wrong")
    await visitor.sees("That key is unknown")
    await visitor.sign_in(api.key)
    await visitor.press("Add the first memory")
    await visitor.answer("Add", Text=f"Bees {MARKUP}", User=user, Categories=MARKUP, Metadata="{oops")
    await visitor.sees("Metadata must be a JSON object", within=visitor.dialog)
    await visitor.answer("Add", Metadata=json.dumps({MARKUP: MARKUP, "big": 2**63 + 1}))
    await visitor.sees("Memories1Users1", "Write1", "All partitions are served")
    await api.ingest("I drink green tea", "bob")

    await visitor.open("Users")
    await page.get_by_role("link", name=user).click()
    await visitor.sees("1 memory", f"Bees {MARKUP}")
    await visitor.press(f"Bees {MARKUP}")
    await visitor.sees(json.dumps(MARKUP), str(2**63 + 1), within=visitor.dialog)
    await visitor.press("Edit", visitor.dialog)
    metadata = await visitor.dialog.get_by_label("Metadata").input_value()
    await visitor.answer("Save", Text=f"I keep wasps {MARKUP}", Metadata=metadata.replace("big", "large"))
    await visitor.sees("Edited", "Added", f"Bees {MARKUP}I keep wasps", within=visitor.dialog)
    [stored] = await api.search("insects", user_id=user)
    assert (stored["metadata"]["large"], stored["categories"]) == (2**63 + 1, [MARKUP])

    await keyboard.press("Escape")
    await keyboard.press("/")
    await expect(page.get_by_label("Query")).to_be_focused()
    await keyboard.type("wasps\n")
    [best, _] = await api.search("wasps")
    await visitor.sees("2 results", " ms in the server")
    await visitor.sees(f"{best['score']:.2f}I keep wasps {MARKUP}", "meaning+", within=page.locator(".memory").first)
    for place in (0, 1):
        await visitor.press("Flag", page.locator(".memory").nth(place))
        await visitor.answer("Flag", **{"What is wrong with it?": MARKUP})
        await visitor.sees("flagged", within=page.locator(".memory").nth(place))

    await visitor.open("Flagged")
    await visitor.press("Keep", page.locator(".memory", has_text="tea"))
    await visitor.sees("1 memory")
    await visitor.press("Forget")
    await keyboard.press("Enter")  # The focus starts on Cancel.
    await visitor.press("Forget")
    assert len(await api.listed()) == 2
    await visitor.answer("Forget")
    await visitor.sees("Nothing to review")
    assert await api.listed(flagged=False) == ["I drink green tea"]

    await visitor.open("Ledger")
    await visitor.sees("Delete", "Update", user, "now forgotten")
    await api.ingest(f"Live {MARKUP}")
    await visitor.sees(f"Live {MARKUP}")
    assert await page.evaluate("[JSON.stringify(localStorage), document.cookie]") == ["{}", ""]
    await visitor.press("Sign out", page.locator("aside"))
    await visitor.sees("Sign in")
    assert api.key not in await page.evaluate("JSON.stringify(sessionStorage)")


async def test_long_lists_page_and_a_narrow_key_on_a_narrow_screen_gets_what_it_may_use(
    api: Api, cluster: Cluster, visitor: Visitor
) -> None:
    page, sidebar = visitor.page, visitor.page.locator("aside")
    await api.batch([{"text": f"Note {n}", "user_id": f"user{n}", "timestamp": 1e9 + n} for n in range(26)])
    await api.ingest("W" * 500, "user1", project_id="other")
    await visitor.arrive(await cluster.serve(api), api.key)
    await visitor.open("Memories")
    await visitor.press("Next")
    await expect(page.locator(".memory-text")).to_have_text(["Note 0"])
    await visitor.open("Users")
    await page.get_by_label("Name contains").fill("user1")
    await visitor.sees("11 users")
    await visitor.press("Forget user1")
    await visitor.answer("Forget")
    await visitor.sees("10 users")
    assert await api.texts("user1", project_id="other") == ["W" * 500]

    await visitor.press("Sign out", sidebar)
    await page.set_viewport_size({"width": 360, "height": 700})
    await visitor.sign_in((await api.new_key(role="VIEWER", user_id="user1")).key)
    await visitor.press("Menu", sidebar)
    await page.get_by_label("Project").select_option(label="other")
    pages = ["Overview", "Users", "Search", "Flagged", "Ledger", "Memories"]
    assert sorted(await sidebar.locator("nav a").all_text_contents()) == sorted(pages)
    for name in pages:
        await visitor.press("Menu", sidebar)
        await visitor.open(name)
        await expect(page.locator("[aria-busy]")).to_have_count(0)
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    await expect(visitor.main.get_by_role("button")).to_have_text(["W" * 400 + "…"])
