"""A real Ollama on loopback, serving a real, small model."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from huggingface_hub import snapshot_download

from loadtests.server import free_port
from tests.support.waiting import wait_until

HOME = Path(__file__).parents[2] / ".venv-ollama"
OLLAMA = HOME / "bin" / "ollama"
MODEL = "smollm2"
_MODELFILE = '''FROM {folder}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_predict 120
PARAMETER num_thread 1
'''


@contextmanager
def running_ollama(scratch: Path) -> Iterator[str]:
    """Yields its URL. The model is imported once, and then kept beside the program."""
    url = f"http://127.0.0.1:{free_port()}"
    own = {"OLLAMA_HOST": url, "OLLAMA_MODELS": str(HOME / "models"), "OLLAMA_NO_CLOUD": "1", "HOME": str(scratch)}
    environment = os.environ | own
    with (scratch / "ollama.log").open("wb") as log:
        server = psutil.Popen([OLLAMA, "serve"], env=environment, stdout=log, stderr=log)

    def answers() -> bool:
        try:
            return httpx.get(url).is_success
        except httpx.TransportError:
            return False

    try:
        wait_until(answers)
        if MODEL not in httpx.get(f"{url}/api/tags").text:
            files = ["model.safetensors", "config.json", "tokenizer*.json", "special_tokens_map.json"]
            folder = scratch / "weights"
            snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files, local_dir=folder)
            (scratch / "Modelfile").write_text(_MODELFILE.format(folder=folder))
            command = [OLLAMA, "create", MODEL, "--file", scratch / "Modelfile"]
            subprocess.run(command, env=environment, check=True, capture_output=True)
        yield url
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
        server.wait()
