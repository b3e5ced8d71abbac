"""The examples are model-labelled."""

from serve_app.routes.governance import ORGS
from tests.support.cluster import Api

PROJECT = f"{ORGS}/default_org/projects/default_project/"
STANDARD = {
    "I'm Dana and I turn 34 in March": "personal_details",
    "My daughter starts school next week": "family",
    "I got a job as a data analyst at a bank": "professional_details",
    "I play badminton twice a week": "sports",
    "We're flying to Lisbon in June": "travel",
    "Sushi is what I always order": "food",
    "Radiohead's second record never gets old": "music",
    "I take insulin for my diabetes": "health",
    "I write Rust on a Linux machine": "technology",
    "I knit scarves at the weekend": "hobbies",
    "I only wear black jeans and sneakers": "fashion",
    "I binged the whole series on Netflix": "entertainment",
    "I finally finished my PhD": "milestones",
    "Please keep your answers short": "user_preferences",
}
SUPPORT = {
    "I was charged twice on my last invoice": "billing",
    "The parcel still has not been delivered": "shipping",
    "I can't log in after resetting my password": "account_access",
    "The app crashes when I open the camera": "bugs",
}


async def categories(api: Api, text: str, **options: object) -> list[str]:
    return (await api.get(await api.add(text, **{"user_id": "ana"} | options)))["categories"]


async def test_a_mem0_client_gets_the_standard_categories(api: Api) -> None:
    wrong = {text: found for text, name in STANDARD.items() if name not in (found := await categories(api, text))}

    assert len(wrong) <= len(STANDARD) / 4, wrong
    assert await categories(api, "I play squash", infer=False) == []
    assert await api.listed(filters={"categories": {"contains": "SPORT"}}) == ["I play badminton twice a week"]


async def test_a_projects_categories_apply_to_every_add_and_follow_the_text(api: Api) -> None:
    await categories(api, "so that the ingress has seen the project without any")
    await api.call(
        "PATCH", PROJECT, custom_categories=["billing", "shipping", {"account_access": "Sign-in trouble"}, "bugs"]
    )

    assert {text: (await categories(api, text))[0] for text in SUPPORT} == SUPPORT
    assert await categories(api, "The weather is nice") == []
    assert await categories(api, "My invoice is wrong", categories=["mine"]) == ["mine"]
    assert await categories(api, "I adopted a kitten", custom_categories=[{"pets": "Animals at home"}]) == ["pets"]
    native = await api.ingest("Please refund my payment")
    assert (await api.get(native))["categories"] == ["billing"]
    assert (await api.call("PUT", f"/v1/memories/{native}/", text="Where is my package?"))["categories"] == ["shipping"]
    assert len(await api.listed(filters={"categories": {"in": ["shipping", "pets"]}})) == 3
