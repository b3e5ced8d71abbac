import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imports_by_package() -> dict[str, set[str]]:
    """Wherever they stand: in a function, or only for the type checker."""
    imported = defaultdict(set)
    for file in (ROOT / "serve_app").rglob("*.py"):
        package = file.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for first, *rest in ((start + name.name).split(".") for name in node.names):
                    imported[package] |= {rest[0] if first == "serve_app" else f"outside:{first}"} - {package}
    return imported


def test_packages_import_each_other_in_no_cycle() -> None:
    order = list(TopologicalSorter(imports_by_package()).static_order())

    assert order.index("records") < order.index("memories") < order.index("routes") < order.index("ingress")


def test_only_the_deployments_know_ray() -> None:
    assert [package for package, imported in imports_by_package().items() if "outside:ray" in imported] == []
