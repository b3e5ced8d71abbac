"""A plug-in that keeps a team's notes. Run it with `python examples/notes.py [PORT]`."""

import sys

from fastapi import APIRouter
from pydantic import BaseModel

from retentive import Memories, Server

router = APIRouter()


class Note(BaseModel):
    text: str


@router.get("/hello")
def hello() -> dict:
    return {"hello": "world"}


@router.post("/teams/{team}")
async def keep(team: str, note: Note, memories: Memories) -> dict:
    return {"tenant": memories.tenant, "id": await memories.ingest(note.text, user_id=team)}


@router.get("/teams/{team}")
async def find(team: str, about: str, memories: Memories) -> list[str]:
    return [result["text"] for result in await memories.query(about, user_id=team, top_k=3)]


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8420
    Server(port=port).register_router("/notes", router).allow_public("/notes/hello").start()
