"""Facts and engineering notes with no speakers or sessions, as one conversation."""

from pathlib import Path

from loadtests.locomo import Conversation, Question


def read_notes() -> Conversation:
    lines = (Path(__file__).parent / "data" / "notes.txt").read_text().splitlines()
    pairs = [line.split(" | ") for line in lines if not line.startswith("#")]
    turns = [
        {"text": text, "user_id": "notes", "metadata": {"turn": str(number)}} for number, (text, _) in enumerate(pairs)
    ]
    return Conversation("notes", turns, [Question(asked, 0, {str(number)}) for number, (_, asked) in enumerate(pairs)])
