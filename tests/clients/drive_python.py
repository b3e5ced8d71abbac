"""Takes one release of the `mem0ai` client through every method: `drive_python.py URL KEY PROJECT_KEY sync|async`."""

import asyncio
import inspect
import sys
from contextlib import suppress

import mem0

URL, KEY, PROJECT_KEY, MODE = sys.argv[1:]
MAJOR = int(mem0.__version__[0])
TALK = [{"role": "user", "content": "I play tennis on Sundays"}, {"role": "assistant", "content": "Noted!"}]
LOOP = asyncio.new_event_loop()


class Waiting:
    """Calls the async client as if it were the plain one."""

    def __init__(self, target: object) -> None:
        self._target = target

    def __getattr__(self, name: str):
        found = getattr(self._target, name)
        if name == "project":
            return Waiting(found)
        if not callable(found):
            return found

        def call(*arguments: object, **keywords: object):
            result = found(*arguments, **keywords)
            return LOOP.run_until_complete(result) if inspect.isawaitable(result) else result

        return call


def connect(key: str):
    return Waiting((mem0.AsyncMemoryClient if MODE == "async" else mem0.MemoryClient)(api_key=key, host=URL + "/"))


def refusal(call, *arguments: object, **keywords: object) -> str:
    try:
        call(*arguments, **keywords)
    except Exception as error:
        return f"{type(error).__name__} {error}"
    raise AssertionError("It was not refused.")


def results(answer: list | dict) -> list[dict]:
    # Only 0.1 hands on the bare array of its v1 routes.
    assert isinstance(answer, list) == (MAJOR == 0), answer
    return answer if MAJOR == 0 else answer["results"]


def scoped(**ids: str) -> dict:
    return {"filters": ids} if MAJOR == 2 else ids


def texts(client, **ids: str) -> list[str]:
    return sorted(memory["memory"] for memory in results(client.get_all(**scoped(**ids))))


def add(client, messages: object, **options: object) -> str:
    return client.add(messages, **options)["results"][0]["id"]


def drive_memories(client) -> None:
    tennis = add(client, TALK, user_id="ana", agent_id="bot", metadata={"n": 1})
    tea, cake = (add(client, text, user_id="bob", run_id="r1") for text in ("I drink green tea", "I bake cakes"))
    assert (client.get(tennis)["metadata"], client.get(tennis)["categories"]) == ({"n": 1}, ["sports"])
    best = results(client.search("What do I drink?", top_k=1, **scoped(user_id="bob")))
    assert [(memory["id"], memory["score"] > 0.3) for memory in best] == [(tea, True)]
    assert (texts(client, user_id="ana"), texts(client, agent_id="bot")) == (["I play tennis on Sundays"], [])
    v2 = {"filters": {"OR": [{"user_id": "ana"}, {"user_id": "bob"}]}} | ({"version": "v2"} if MAJOR == 0 else {})
    assert len(results(client.search("anything", threshold=0, **v2))) == 3
    page = client.get_all(page=2, page_size=2, **v2)
    assert (page["count"], page["next"], [memory["id"] for memory in page["results"]]) == (3, None, [tennis])

    assert client.update(tennis, text="I play squash")["metadata"] == {"n": 1}
    assert client.update(tennis, metadata={"n": 2})["memory"] == "I play squash"
    assert [entry["event"] for entry in client.history(tennis)] == ["ADD", "UPDATE", "UPDATE"]
    for verdict in ("NEGATIVE", None):
        # Before 2.0, the client's own telemetry call raises this once the server has answered.
        with suppress(TypeError if MAJOR < 2 else ()):
            client.feedback(tennis, verdict, verdict and "stale")
        assert client.get(tennis).get("feedback") == verdict
    assert "2" in client.batch_update([{"memory_id": id_, "text": "new"} for id_ in (tennis, tea)])["message"]

    export = client.create_memory_export(schema='{"type": "object"}', filters={"user_id": "bob"})
    for asked in ({"memory_export_id": export["id"]}, {"filters": {"user_id": "bob"}}):
        assert {memory["id"] for memory in client.get_memory_export(**asked)["data"]["memories"]} == {tea, cake}
    assert "400" in (fault := refusal(client.get_summary)) or "not supported" in fault

    client.delete_all(user_id="ana", metadata={"n": 1})
    assert "deleted" in client.delete(cake)["message"]
    assert "404" in (fault := refusal(client.get, cake)) or "MemoryNotFoundError" in fault
    refusal(client.delete, "")
    refusal(client.delete_all)
    assert (texts(client, user_id="ana"), texts(client, user_id="bob")) == (["new"], ["new"])
    client.batch_delete([{"memory_id": tea}])
    client.delete_all(**scoped(user_id="ana"))
    assert client.users()["results"] == []


def drive_newest_options(client) -> None:
    from mem0.client.types import AddMemoryOptions

    typed = AddMemoryOptions(filters={"user_id": "ana"}, infer=False, expiration_date="2001-01-01")
    memory_id = client.add(TALK, typed)["results"][0]["id"]
    assert (texts(client, user_id="ana"), client.get_all(filters={"user_id": "ana"}, show_expired=True)["count"]) == (
        [],
        2,
    )
    assert client.update(memory_id, expiration_date=None)["expiration_date"] is None
    assert client.delete(memory_id, delete_linked=True)["cascade_count"] == 0
    for method in ("get_profile", "generate_profile", "get_profile_job"):
        assert "not supported" in refusal(getattr(client, method), "ana")
    for method in ("get_profile_settings", "sample_profiles"):
        assert "not supported" in refusal(getattr(client, method))
    assert "not supported" in refusal(client.update_profile_settings, enabled=True)
    client.delete_users(user_id="ana")


def drive_entities(client, other_project) -> None:
    for ids in ({"user_id": "bob"}, {"user_id": "bob#2"}, {"user_id": "a/b", "app_id": "app"}, {"agent_id": "bot"}):
        add(client, "x", **ids)
    add(other_project, "kept", user_id="bob")
    assert {entity["name"] for entity in client.users()["results"]} == {"bob", "bob#2", "a/b", "app", "bot"}
    if MAJOR == 2:
        client.delete_users(user_id="bob#2")
    else:
        # These cut the path at the `#`, and would delete bob.
        refusal(client.delete_users, user_id="bob#2")
        client.delete_all(user_id="bob#2")
    assert texts(client, user_id="bob") == ["x"]
    client.delete_users(agent_id="bot")
    client.reset()
    assert (client.users()["results"], texts(other_project, user_id="bob")) == ([], ["kept"])


def drive_projects(client, other_project) -> None:
    project = other_project.project
    project.update(custom_instructions="Be brief", custom_categories=[{"pets": "Animals at home"}])
    assert project.get(fields=["custom_instructions"])["custom_instructions"] == "Be brief"
    assert other_project.get(add(other_project, "I adopted a kitten", user_id="ana"))["categories"] == ["pets"]
    other_project.update_project(custom_categories=[{"cars": "Vehicles"}])
    assert other_project.get_project(fields=["custom_categories"])["custom_categories"] == [{"cars": "Vehicles"}]
    project.add_member("ana@example.com", "READER")
    project.update_member("ana@example.com", "OWNER")
    assert [(each["username"], each["role"]) for each in project.get_members()["members"]] == [
        ("ana@example.com", "OWNER")
    ]
    project.remove_member("ana@example.com")
    assert project.get_members()["members"] == []
    assert client.project.create("Another", "d")["project_id"].startswith("proj_")

    hook = client.create_webhook("https://127.0.0.1:1/", "hook", "unused", ["memory_add", "memory_categorize"])
    client.update_webhook(hook["webhook_id"], name="renamed")
    assert [(each["name"], each["event_types"]) for each in client.get_webhooks("unused")] == [
        ("renamed", hook["event_types"])
    ]
    client.delete_webhook(hook["webhook_id"])
    assert client.get_webhooks("unused") == []
    assert project.delete()["message"] == "Project deleted successfully"


def main() -> None:
    assert "ValueError" in refusal(connect, "not a key")
    client, other_project = connect(KEY), connect(PROJECT_KEY)
    drive_memories(client)
    if MAJOR == 2:
        drive_newest_options(client)
    drive_entities(client, other_project)
    drive_projects(client, other_project)
    print("drove", mem0.__version__)


if __name__ == "__main__":
    main()
