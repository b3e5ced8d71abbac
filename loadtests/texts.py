"""Distinct short texts and questions, made from a seed."""

import random
from collections.abc import Iterator

_PEOPLE = "Ana Ben Chen Dara Emil Farah Goran Hana Ivo Jun Kofi Lena Mateo Nia Omar Pia Quinn Ravi Sara Tom"
_VERBS = (
    "reviewed cancelled booked repaired painted sold borrowed tested deployed cooked visited renamed ordered "
    "planted translated measured photographed recommended insured returned sketched cleaned upgraded hid"
)
_KINDS = (
    "old broken blue quiet expensive wooden shared portable digital heavy rare spare formal seasonal rented "
    "private noisy ancient tiny urgent encrypted vegan electric handmade foreign temporary"
)
_THINGS = (
    "bicycle invoice garden database piano contract kitchen telescope router novel passport backpack server "
    "recipe boat camera dashboard ladder mortgage violin tent pipeline sofa thesis printer orchard schema "
    "wedding marathon aquarium firewall greenhouse podcast stroller timetable workshop vaccine chimney"
)
_PLACES = (
    "Berlin Lagos Osaka Lima Oslo Cairo Quebec Perth Delhi Porto Seoul Austin Nairobi Vienna Bogota Hanoi "
    "Dublin Tunis Krakow Denver Manila Zurich Accra Turin"
)
_REASONS = (
    "before the deadline",
    "because the budget changed",
    "after a long argument with the landlord",
    "to surprise the children",
    "while the network was down",
    "for the quarterly audit",
    "despite the rain",
    "on the advice of a doctor",
)
_WORDS = [words.split() for words in (_PEOPLE, _VERBS, _KINDS, _THINGS, _PLACES)]


def statements(seed: int) -> Iterator[str]:
    chance = random.Random(seed)
    for number in range(10**9):
        person, verb, kind, thing, place = map(chance.choice, _WORDS)
        yield f"{person} {verb} the {kind} {thing} in {place} {chance.choice(_REASONS)} (note {seed}x{number})."


def questions(seed: int) -> Iterator[str]:
    chance = random.Random(-seed)
    while True:
        person, verb, kind, thing, place = map(chance.choice, _WORDS)
        yield chance.choice(
            (
                f"Who {verb} the {kind} {thing} in {place}?",
                f"Why has {person} {verb} a {kind} {thing}?",
                f"What happened to {person}'s {kind} {thing} in {place}?",
            )
        )
