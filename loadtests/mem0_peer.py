"""Times Mem0's open-source library on one conversation. `recall.py` runs it in Mem0's own environment."""

import json
import os
import sys
import tempfile
import time


def main(folder: str) -> None:
    # Mem0 builds an OpenAI client even though `infer=False` never calls it.
    os.environ.update(MEM0_TELEMETRY="false", MEM0_DIR=folder, OPENAI_API_KEY="unused")
    from mem0 import Memory
    from sentence_transformers import SentenceTransformer

    job = json.load(sys.stdin)
    dimension = len(SentenceTransformer(job["model"]).encode("dimension"))
    store = {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": dimension}
    memory = Memory.from_config(
        {
            "embedder": {"provider": "huggingface", "config": {"model": job["model"]}},
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": f"{folder}/history.db",
        }
    )
    add_ms, search_ms, found = [], [], []
    for turn in job["turns"]:
        started = time.perf_counter()
        memory.add(turn["text"], user_id="user", run_id=turn.get("run_id"), metadata=turn["metadata"], infer=False)
        add_ms.append((time.perf_counter() - started) * 1000)
    for question in job["questions"]:
        started = time.perf_counter()
        results = memory.search(question, filters={"user_id": "user"}, top_k=job["top_k"], threshold=0)["results"]
        search_ms.append((time.perf_counter() - started) * 1000)
        found.append([result["metadata"]["turn"] for result in results])
    print(json.dumps({"add_ms": add_ms, "search_ms": search_ms, "found": found}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
