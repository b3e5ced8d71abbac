from pathlib import Path

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from torch._subclasses.fake_tensor import FakeTensorMode

from loadtests.texts import statements
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import PreparedModel, prepare_model
from serve_app.encoding.tokens import TextTokenizer
from serve_app.encoding.torch_backend import TorchBackend
from serve_app.errors import SetupError
from serve_app.kit.arrays import PACKED_ONE
from serve_app.settings import Settings
from tests.support.models import default_model, save_narrowed_model, save_static_model

TEXTS = [
    "Hi",
    "Wo wohnt Jürgen?",
    "東京に住んでいます",
    "def parse_config(path): return json.load(open(path))",
    *(" ".join(next(statements(n + m)) for m in range(n % 4 + 1)) for n in range(70)),
]


def cosines(vectors: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return (vectors * expected).sum(axis=1)


def vectors_of(encoder: TextEncoder, texts: list[str]) -> np.ndarray:
    vectors = np.array([query.vector for query in encoder.queries(texts)])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def sign_agreement(encoder: TextEncoder, model: PreparedModel, texts: list[str]) -> float:
    """Between the stored bits of the words, and the signs of sentence-transformers' own token vectors."""
    tokenizer, shares = TextTokenizer(model.folder, model.manifest), []
    for text, passages, tokens in zip(
        texts, encoder.documents(texts), default_model().encode(texts, output_value="token_embeddings"), strict=True
    ):
        signs = tokens.cpu().numpy()[tokenizer.document_words(tokenizer.query(text))] > 0
        shares.append(
            np.mean(np.unpackbits(np.frombuffer(passages.words[0], np.uint8), bitorder="little") == signs.ravel())
        )
    return min(shares)


@pytest.fixture(scope="module")
def expected() -> np.ndarray:
    return default_model().encode(TEXTS)


@pytest.fixture(scope="module")
def for_gpu() -> PreparedModel:
    return prepare_model(Settings(device="cuda"))


def test_int8_matches_sentence_transformers(encoder: TextEncoder, expected: np.ndarray) -> None:
    agreement = cosines(vectors_of(encoder, TEXTS), expected)

    assert agreement.min() > 0.975
    assert agreement.mean() > 0.99
    assert sign_agreement(encoder, encoder.model, TEXTS[:12]) > 0.9


def test_a_vector_does_not_depend_on_its_batch_or_on_who_encodes_it(encoder: TextEncoder) -> None:
    together = TextEncoder(encoder.model, bulk=True).documents(TEXTS[:8])

    for text, passages in zip(TEXTS, together, strict=False):
        assert np.abs(encoder.documents([text])[0].vectors - passages.vectors).max() <= 1


def test_the_gpu_buckets_match_sentence_transformers_on_cpu_tensors(
    for_gpu: PreparedModel, expected: np.ndarray
) -> None:
    backend = TorchBackend.load(for_gpu.folder, for_gpu.manifest, "cpu")
    tokens = [TextTokenizer(for_gpu.folder, for_gpu.manifest).query(text) for text in TEXTS]

    for count in (1, 3, len(TEXTS)):
        assert cosines(backend.embed(tokens[:count])[0], expected[:count]).min() > 0.999


def test_the_gpu_forward_pass_reads_no_values_so_a_graph_can_capture_it(for_gpu: PreparedModel) -> None:
    backend = TorchBackend.load(for_gpu.folder, for_gpu.manifest, "cpu")

    with FakeTensorMode(allow_non_fake_inputs=True):
        assert backend.forward(torch.empty(4, 32, dtype=torch.int64))[0].shape == (4, 384)


def test_a_model_that_overflows_in_fp16_stays_in_fp32(for_gpu: PreparedModel) -> None:
    model = default_model()
    layer = model[0].auto_model.encoder.layer[0].intermediate.dense
    layer.weight.data *= 1e6
    expected = model.encode(TEXTS[:1])
    tokens = TextTokenizer(for_gpu.folder, for_gpu.manifest).query(TEXTS[0])

    assert cosines(TorchBackend(model, for_gpu.manifest, torch.device("cpu")).embed([tokens])[0], expected) > 0.999


@pytest.mark.gpu
def test_cuda_graphs_match_sentence_transformers(for_gpu: PreparedModel, expected: np.ndarray) -> None:
    encoder = TextEncoder(for_gpu)

    for count in (len(TEXTS), 1, 3, 1):
        assert cosines(vectors_of(encoder, TEXTS[-count:]), expected[-count:]).min() > 0.999
    assert sign_agreement(encoder, for_gpu, TEXTS) > 0.99


def test_cpu_and_gpu_share_one_vector_space(encoder: TextEncoder, for_gpu: PreparedModel) -> None:
    assert for_gpu.manifest == encoder.model.manifest


@pytest.mark.parametrize("save", [save_narrowed_model, save_static_model])
def test_a_model_in_a_folder_keeps_its_prompts_and_layers(save, encoder: TextEncoder, tmp_path: Path) -> None:
    folder = str(save(tmp_path / "model"))
    reference = SentenceTransformer(folder, device="cpu")
    ours = TextEncoder(prepare_model(Settings(model=folder, model_cache_dir=tmp_path, device="cpu")))
    documents = np.concatenate([passages.vectors for passages in ours.documents(TEXTS[:8])]) / PACKED_ONE

    assert (
        cosines(vectors_of(ours, TEXTS[:8]), reference.encode_query(TEXTS[:8], normalize_embeddings=True)).min() > 0.97
    )
    assert cosines(documents, reference.encode_document(TEXTS[:8], normalize_embeddings=True)).min() > 0.97
    assert ours.model.manifest.encoder_id != encoder.model.manifest.encoder_id


def test_a_folder_without_a_model_is_named_in_the_error(tmp_path: Path) -> None:
    (tmp_path / "empty").mkdir()

    with pytest.raises(SetupError, match="empty' could not be prepared"):
        prepare_model(Settings(model=str(tmp_path / "empty"), model_cache_dir=tmp_path, device="cpu"))
