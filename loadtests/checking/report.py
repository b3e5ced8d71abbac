from collections import Counter

from loadtests.checking.journal import Finding

COUNTS = ("writes", "reads", "refused", "broken", "unrouted", "bad answers")
EXAMPLES = 3


def print_table(rows: list[list[object]]) -> None:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(str(name).ljust(widths[0]), *map(str.rjust, map(str, cells), widths[1:]), sep="  ")


def conclude(findings: list[Finding]) -> None:
    """Ends the program with status 1 if there are any."""
    for kind, count in Counter(finding.kind for finding in findings).items():
        print(f"FOUND {kind}: {count}")
        for detail in [finding.detail for finding in findings if finding.kind == kind][:EXAMPLES]:
            print(f"  {detail}")
    if findings:
        raise SystemExit(1)
    print("Nothing was lost, revived, doubled, half written, stale or shown to another tenant.")
