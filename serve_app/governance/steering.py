"""What a project and a call ask of extraction."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_INSTRUCTION_CHARS = 100_000
Instruction = Annotated[str, Meta(max_length=MAX_INSTRUCTION_CHARS)] | list[str] | None


class Steering(Struct, frozen=True, omit_defaults=True):
    """The field names are part of the stored format."""

    instructions: str = ""
    agent_instructions: str = ""
    """For adds that name an agent."""
    includes: str = ""
    excludes: str = ""

    def over(self, project: "Steering") -> "Steering":
        """A call's instructions replace the project's, but what the project excludes stays excluded."""
        return Steering(
            self.instructions or project.instructions,
            self.agent_instructions or project.agent_instructions,
            self.includes or project.includes,
            "; ".join(filter(None, (project.excludes, self.excludes))),
        )


def text_of(given: Instruction) -> str:
    return (", ".join(given) if isinstance(given, list) else given or "").strip()
