"""Turning rows into token ids, and telling ordinary ids from special ones."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.modernbert.data.rows import IDS, Row

Tokens = NDArray[np.int32]


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        # A copy, since the original is saved with the model and must keep its settings.
        backend = tokenizer.backend_tokenizer
        self._encoder = type(backend).from_str(backend.to_str())
        self._encoder.no_padding()
        self._encoder.no_truncation()
        self._padding: int | None = tokenizer.pad_token_id
        self.mask: int = tokenizer.mask_token_id
        added = [number for number, token in tokenizer.added_tokens_decoder.items() if token.special]
        special = sorted({*added, *tokenizer.all_special_ids})
        self.is_ordinary = np.ones(len(tokenizer), np.bool_)
        self.is_ordinary[special] = False
        self.ordinary = np.flatnonzero(self.is_ordinary)
        self.digest = hashlib.sha256(f"{self._encoder.to_str()}{special}{self._padding}".encode()).hexdigest()

    def encode(self, rows: Sequence[Row]) -> list[Tokens]:
        """Return each row's tokens, without padding. A null or blank row has none."""
        texts = {
            index: row.content.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
            for index, row in enumerate(rows)
            if isinstance(row.content, str) and row.content.strip()
        }
        encoded = dict(zip(texts, self._encoder.encode_batch_fast(list(texts.values())), strict=True))
        return [
            np.array(encoded[index].ids, np.int32) if index in encoded else self._checked(row)
            for index, row in enumerate(rows)
        ]

    def cut(self, tokens: Tokens, length: int) -> Tokens:
        """Cut a row to `length` tokens at most, and keep its closing special token."""
        if len(tokens) <= length or self.is_ordinary[tokens[-1]]:
            return tokens[:length]
        return np.concatenate([tokens[: length - 1], tokens[-1:]])

    def _checked(self, row: Row) -> Tokens:
        ids, size = row.content if isinstance(row.content, list) else [], len(self.is_ordinary)
        for token in ids:
            if type(token) not in (int, float):
                message = f"{row.place} holds a list with a value of type {type(token).__name__}"
                raise JobError(INVALID_DATA, f"{message}. Give one text a row, or whole numbers in {IDS}")
            if not 0 <= token < size or token % 1:
                message = f"{row.place} has token {token!s:.40}, but the tokenizer's ids are 0 to {size - 1}"
                raise JobError(INVALID_DATA, f"{message}. Tokenise the data with this model's tokenizer")
        tokens = np.array(ids, np.int32)
        return tokens[np.flatnonzero(tokens != self._padding)]
