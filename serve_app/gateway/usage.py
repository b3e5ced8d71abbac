"""The tokens that a tenant has used, by UTC day and model, as Postgres keeps them."""

from datetime import date

from msgspec import Struct

from serve_app.desk.transaction import Transaction

_RECORD = """
INSERT INTO token_usage AS used (tenant_id, day, model, requests, input_tokens, output_tokens)
SELECT %(tenant_id)s, * FROM unnest(
    %(days)s::date[], %(models)s::varchar[], %(requests)s::bigint[], %(inputs)s::bigint[], %(outputs)s::bigint[]
) ORDER BY 2, 3
ON CONFLICT (tenant_id, day, model) DO UPDATE SET requests = used.requests + excluded.requests,
    input_tokens = used.input_tokens + excluded.input_tokens,
    output_tokens = used.output_tokens + excluded.output_tokens
"""
_READ = """
SELECT model, sum(requests)::bigint, sum(input_tokens)::bigint, sum(output_tokens)::bigint FROM token_usage
WHERE tenant_id = %(tenant_id)s AND day BETWEEN %(first)s AND %(last)s GROUP BY model ORDER BY model
"""


class Tally(Struct, rename="camel"):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0

    def add(self, requests: int, input_tokens: int, output_tokens: int) -> "Tally":
        self.requests += requests
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.total_tokens += input_tokens + output_tokens
        return self

    def merge(self, other: "Tally") -> None:
        self.add(other.requests, other.input_tokens, other.output_tokens)


Tallies = dict[tuple[date, str], Tally]


def record_usage(transaction: Transaction, tallies: Tallies, today: date) -> dict[str, Tally]:
    """Returns the month's use so far, by model."""
    if tallies:
        transaction.sql(
            _RECORD,
            days=[day for day, _ in tallies],
            models=[model for _, model in tallies],
            requests=[tally.requests for tally in tallies.values()],
            inputs=[tally.input_tokens for tally in tallies.values()],
            outputs=[tally.output_tokens for tally in tallies.values()],
        )
    return read_usage(transaction, today.replace(day=1), today)


def read_usage(transaction: Transaction, first: date, last: date) -> dict[str, Tally]:
    return {model: Tally().add(*counts) for model, *counts in transaction.sql(_READ, first=first, last=last)}
