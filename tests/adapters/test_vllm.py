"""The in-cluster vLLM's logic, with a stand-in for the program, which has no CPU build."""

import json

import psutil
import pytest

from serve_app.adapters.vllm import VllmService, vllm_command
from serve_app.errors import SetupError
from serve_app.settings import Settings
from tests.support.chats import STAND_IN_VLLM, chat, post_chat
from tests.support.cluster import Api, Cluster, eventually


async def launched(cluster: Cluster, command: tuple[str, ...]) -> tuple[VllmService, Api]:
    settings = {"vllm_model": "org/model", "vllm_command": command}
    vllm = await cluster.add_adapters(cluster.settings.model_copy(update=settings), VllmService)
    await vllm.launch(gpus=0.5)
    return vllm, await cluster.api("acme", vllm, **settings)


def stand_ins() -> list[psutil.Process]:
    children = psutil.Process().children(recursive=True)
    return [child for child in children if "org/model" in (child.as_dict(["cmdline"])["cmdline"] or ())]


async def test_it_serves_within_its_share_and_salts_each_tenants_cache(empty_cluster: Cluster) -> None:
    vllm, api = await launched(empty_cluster, STAND_IN_VLLM)
    other = api.with_key(empty_cluster.tenants.create_key("other"))

    answers = [await chat(caller, "vllm", cache_salt="x", config={"cache_salt": "x"}) for caller in (api, api, other)]
    first, again, others = (json.loads(answer["message"]["content"]) for answer in answers)
    assert {"serve", "org/model", "--gpu-memory-utilization=0.5"} <= set(first["arguments"])
    assert len(first["cache_salt"]) == 64
    assert first["cache_salt"] == again["cache_salt"] != others["cache_salt"]

    stand_ins()[-1].kill()
    assert (await post_chat(api, "vllm")).status_code == 502
    with pytest.raises(SetupError, match="stopped"):
        await eventually(vllm.require_running)


async def test_it_ends_with_its_replica(empty_cluster: Cluster) -> None:
    vllm, _ = await launched(empty_cluster, STAND_IN_VLLM)
    processes = stand_ins()
    await vllm.stop()

    assert len(processes) == 2
    assert not psutil.wait_procs(processes, 10)[1]


async def test_without_vllm_a_chat_says_what_is_missing(empty_cluster: Cluster) -> None:
    _, api = await launched(empty_cluster, ("/nowhere/vllm",))

    for caller, remedy in ((api, "scripts/setup-vllm"), (await empty_cluster.api("acme"), "VLLM_BASE_URL")):
        error = (await post_chat(caller, "vllm")).json()
        assert (error["status"], error["code"]) == (503, "ADAPTER_CONFIG_ERROR")
        assert remedy in error["error"]


def test_whole_gpus_are_used_in_parallel_and_not_to_the_last_byte() -> None:
    command = vllm_command(Settings(vllm_model="m", vllm_arguments="--dtype half"), "socket", gpus=2)

    assert {"--tensor-parallel-size=2", "--gpu-memory-utilization=0.9"} <= set(command)
    assert command[-2:] == ["--dtype", "half"]
