"""Other sentence-transformers models, made from the default one so that nothing more is downloaded."""

from pathlib import Path

from serve_app.settings import Settings


def default_model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(Settings().model, device="cpu")


def save_narrowed_model(folder: Path) -> Path:
    """With prompts, a dense layer and an odd dimension."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense

    torch.manual_seed(0)
    modules = [*list(default_model())[:2], Dense(384, 201, bias=False)]
    SentenceTransformer(modules=modules, prompts={"query": "find: ", "document": "note: "}, device="cpu").save(
        str(folder)
    )
    return folder


def save_static_model(folder: Path) -> Path:
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    torch.manual_seed(0)
    SentenceTransformer(modules=[StaticEmbedding(default_model().tokenizer, embedding_dim=32)], device="cpu").save(
        str(folder)
    )
    return folder
