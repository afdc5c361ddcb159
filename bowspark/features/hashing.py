"""The hashing trick, with the hash of MLlib's HashingTF."""

from itertools import repeat

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.text.buffers import STRING, Ints

_SEED = 42


def hash_columns(terms: pa.Array, buckets: int) -> Ints:
    hashes = map(mmh3.hash, terms.cast(pa.large_binary()).to_pylist(), repeat(_SEED))
    return np.fromiter(hashes, np.int32, len(terms)) % np.int32(buckets)


def bucket_names(numbers: Ints) -> pa.Array:
    return pc.utf8_replace_slice(pa.array(numbers).cast(STRING), 0, 0, "#")


def bucket_numbers(names: pa.Array) -> Ints:
    return pc.ascii_ltrim(names, "#").cast(pa.int64()).to_numpy()
