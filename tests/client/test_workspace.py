from pathlib import Path

from retentive_client.remotes import remote_name
from retentive_client.workspace import Workspace
from tests.client.support import git, repository


def test_every_spelling_of_a_remote_has_one_name_without_its_credentials() -> None:
    spellings = {
        "github.com/acme/shop": [
            "git@github.com:acme/shop.git",
            "github.com:/Acme/Shop",
            "ssh://git@ssh.github.com:443/acme/shop.git",
            "https://ana:hunter2@GitHub.com/acme/shop/",
            "https://ana@work:hunter2@github.com/acme/shop.git/?token=hunter2@x",
        ],
        "dev.azure.com/acme/web/shop": [
            "git@ssh.dev.azure.com:v3/acme/web/shop",
            "https://acme@dev.azure.com/acme/web/_git/shop",
        ],
        "git.example/web/shop": ["ssh://git@git.example:7999/web/shop.git", "https://git.example/scm/web/shop.git"],
    }
    for name, urls in spellings.items():
        assert {remote_name(url) for url in urls} == {name}
    for odd in ("https://ana:12/hunter2@host/r", "https://hunter2/x@host/r", "ext::ssh -p hunter2 host", "../gone"):
        assert remote_name(odd).startswith("remote-")


def test_clones_and_worktrees_share_a_scope_but_not_an_index(tmp_path: Path, home: Path) -> None:
    first = repository(tmp_path / "a/shop", {"src/main.py": "pass"})
    git(first, "worktree", "add", tmp_path / "b/shop")
    git(tmp_path, "clone", first, "c/shop")

    def workspaces() -> list[Workspace]:
        return [Workspace.around(tmp_path / name / "shop/src") for name in "abc"]

    [local] = {each.scope for each in workspaces()}
    assert local.startswith("local/shop-")
    assert len({each.index_name for each in workspaces()}) == 3
    assert Workspace.at(repository(tmp_path / "d/shop", {"x": ""})).scope != local
    git(first, "remote", "add", "origin", "git@git.example:acme/shop.git")
    assert {each.scope for each in workspaces()} == {"git.example/acme/shop"}
    git(first, "config", "retentive.scope", "upstream shop")
    assert {each.scope for each in workspaces()} == {"upstream shop"}

    repository(home, {"notes/todo.txt": ""})
    assert (Workspace.around(home).scope, Workspace.around(home / "notes").folder) == (None, home / "notes")
