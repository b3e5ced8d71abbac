"""Reads LoCoMo (Maharana et al., ACL 2024; github.com/snap-research/locomo), which is not shipped here."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Question:
    text: str
    category: int
    evidence: set[str]


@dataclass(frozen=True)
class Conversation:
    user_id: str
    turns: list[dict[str, Any]]
    """Ingest bodies, in order."""
    questions: list[Question]


def read_conversations(path: Path) -> list[Conversation]:
    return [_conversation(sample) for sample in json.loads(path.read_bytes())]


def _conversation(sample: dict[str, Any]) -> Conversation:
    user_id, sessions = sample["sample_id"], sample["conversation"]
    turns = []
    for name in sorted((name for name in sessions if re.fullmatch(r"session_\d+", name)), key=lambda n: int(n[8:])):
        held_at = datetime.strptime(sessions[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in sessions[name]:
            caption = f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            turns.append(
                {
                    "text": f"{turn['speaker']}: {turn['text']}{caption}",
                    "user_id": user_id,
                    "run_id": name,
                    "timestamp": held_at.isoformat(),
                    "metadata": {"turn": turn["dia_id"]},
                }
            )
    known = {turn["metadata"]["turn"] for turn in turns}
    questions = [
        Question(qa["question"], qa["category"], evidence)
        for qa in sample["qa"]
        if qa["category"] <= 4 and (evidence := known.intersection(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))))
    ]
    return Conversation(user_id, turns, questions)
