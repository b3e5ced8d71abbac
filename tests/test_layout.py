import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SQL = re.compile(r"\s*(SELECT|INSERT INTO|UPDATE \w+ SET|DELETE FROM|WITH \w+ AS)\b.")
STORAGE = ("sqlmodel", "sqlalchemy", "psycopg", "serve_app.storage")


def modules(*folders: str) -> Iterator[tuple[str, list[ast.AST]]]:
    for folder in folders:
        for file in (ROOT / folder).rglob("*.py"):
            yield str(file.relative_to(ROOT)), list(ast.walk(ast.parse(file.read_bytes())))


def imported_names(nodes: list[ast.AST]) -> list[str]:
    """In full, and wherever they stand: in a function, or only for the type checker."""
    return [
        f"{node.module}.{name.name}" if isinstance(node, ast.ImportFrom) else name.name
        for node in nodes
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in node.names
    ]


def imports_by_package() -> dict[str, set[str]]:
    imported = defaultdict(set)
    for path, nodes in modules("serve_app"):
        package = Path(path).parts[1].removesuffix(".py")
        for first, *rest in (name.split(".") for name in imported_names(nodes)):
            imported[package] |= {rest[0] if first == "serve_app" else f"outside:{first}"} - {package}
    return imported


def test_packages_import_each_other_in_no_cycle() -> None:
    order = list(TopologicalSorter(imports_by_package()).static_order())

    assert order.index("records") < order.index("memories") < order.index("routes") < order.index("ingress")


def test_only_the_deployments_know_ray() -> None:
    assert [package for package, imported in imports_by_package().items() if "outside:ray" in imported] == []


def test_routes_hold_no_sql_and_reach_no_table() -> None:
    routes = {path: nodes for path, nodes in modules("serve_app") if "fastapi.APIRouter" in imported_names(nodes)}

    assert "serve_app/routes/blocks.py" in routes
    for path, nodes in routes.items():
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        assert list(filter(SQL.match, texts)) == [], path
        assert [name for name in imported_names(nodes) if name.startswith(STORAGE)] == [], path


def test_no_module_imports_a_private_name_of_another() -> None:
    private = re.compile(r"(serve_app|deployments|retentive|retentive_client|loadtests)\b.*\._[^_]")
    own = modules("serve_app", "deployments", "retentive", "client/retentive_client", "loadtests")

    # The fuzzer takes its dictionary from the parser's own tables.
    assert {path for path, nodes in own if any(map(private.match, imported_names(nodes)))} <= {"loadtests/fuzz.py"}
