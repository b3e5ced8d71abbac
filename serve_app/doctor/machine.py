"""Checks of the machine that the command runs on."""

import os
import shutil
import stat
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from serve_app.crypto.root_key import root_key_path
from serve_app.doctor.findings import Finding, failure, ok, warning
from serve_app.encoding.model import MANIFEST, Device, has_gpu, model_folder
from serve_app.settings import GIB, Settings

PREFIX = "RETENTIVE_"
# The clients' own, and the mark that `retentive up` puts on its processes.
_NOT_SETTINGS = ("URL", "API_KEY", "PROCESS_OF")
LOW_DISK_BYTES, FULL_DISK_BYTES = 5 * GIB, GIB


def check_variables() -> Iterator[Finding]:
    known = [*map(str.upper, Settings.model_fields), *_NOT_SETTINGS]
    given = [name.upper().removeprefix(PREFIX) for name in sorted(os.environ) if name.upper().startswith(PREFIX)]
    unknown = [name for name in given if name not in known]
    for name in unknown:
        if meant := get_close_matches(name, known, n=1, cutoff=0.75):
            yield failure("variables", f"{PREFIX}{name} is not a setting. Did you mean {PREFIX}{meant[0]}?")
        else:
            yield warning(
                "variables", f"{PREFIX}{name} is not a setting, and is ignored. See docs/reference/settings.md."
            )
    if not unknown:
        yield ok("variables", f"No {PREFIX}* variable is unknown.")


def check_key_file(settings: Settings) -> Iterator[Finding]:
    path = root_key_path(settings)
    # Whoever mounts a secret sets its mode.
    if settings.standalone and not settings.root_key_file and path.exists():
        if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
            yield failure("key file", f"{path} has mode {mode:o}, so it is not private. Run `chmod 600` on it.")
        else:
            yield ok("key file", f"{path} is private.")


def check_disk(folder: Path) -> Finding:
    free = shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free
    text = f"{free / GIB:,.1f} GiB is free for {folder}."
    if free >= LOW_DISK_BYTES:
        return ok("disk", text)
    return (failure if free < FULL_DISK_BYTES else warning)("disk", f"{text} Make room: writes fail on a full disk.")


def check_device(settings: Settings, device: Device) -> Finding:
    if settings.device == "cuda" and not has_gpu():
        advice = "Check `nvidia-smi`, and that torch came from requirements/gpu.lock."
        return failure("device", f"RETENTIVE_DEVICE is cuda, but torch sees no GPU. {advice}")
    return ok("device", f"Encoding and search run on the {'GPU' if device == 'cuda' else 'CPU'}.")


def check_model(settings: Settings, device: Device) -> Finding:
    if (model_folder(settings, device) / MANIFEST).exists():
        return ok("model", f"{settings.model} is converted, so a start needs no network.")
    return warning("model", f"{settings.model} is not in {settings.model_cache_dir}. The next start fetches it.")
