"""Sentences to vectors."""

from collections.abc import Sequence

from skcl.errors import UserError

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TFIDF = "tfidf"
DECIMALS = 6

# A sentence encoder gives a list of numbers; TF-IDF gives a weight for each word that occurs.
Embedding = list[float] | dict[str, float]


def embed(sentences: Sequence[str], encoder: str = MINILM) -> list[Embedding]:
    """Unit vectors, rounded as they are stored. `encoder` is `tfidf`, or a sentence-transformers model."""
    return _tfidf(sentences) if encoder == TFIDF else _sentence_model(sentences, encoder)


def _sentence_model(sentences: Sequence[str], name: str) -> list[Embedding]:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        model = SentenceTransformer(name, device="cpu")
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot load the sentence encoder '{name}': {str(error).splitlines()[0]} Check the name and the "
            f"connection to Hugging Face, pass a local folder to --encoder, or use --encoder {TFIDF}."
        ) from error
    vectors = model.encode(list(sentences), normalize_embeddings=True, show_progress_bar=False)
    return vectors.astype(float).round(DECIMALS).tolist()


def _tfidf(sentences: Sequence[str]) -> list[Embedding]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(stop_words="english")
    try:
        rows = vectorizer.fit_transform(sentences)
    except ValueError as error:
        raise UserError("The descriptions hold no word that TF-IDF can use. Write fuller ones.") from error
    words = vectorizer.get_feature_names_out()
    return [dict(sorted(zip(words[row.indices], row.data.round(DECIMALS).tolist(), strict=True))) for row in rows]
