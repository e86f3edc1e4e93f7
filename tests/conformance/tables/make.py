"""Writes this directory's tables with pyarrow, which Debian does not have. Each one's name starts
with what must become of it. A token in one can be found only by unpacking it."""

import pyarrow as pa
from pyarrow import feather, parquet

TOKEN = "gh" + "p_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"

for fate, last in ("exported", "nothing"), ("secret", TOKEN):
    text = [TOKEN[:20] + " "] * 20 + ["alice", last]
    table = pa.table({"none": pa.nulls(len(text), pa.string()), "text": text})
    plain = {"write_statistics": False, "store_schema": False}
    for codec in "snappy", "gzip", "zstd":
        parquet.write_table(table, f"{fate}.{codec}.parquet", compression=codec, **plain)
    parquet.write_table(
        table, f"{fate}.v2.parquet", data_page_version="2.0", use_dictionary=False, **plain
    )
    feather.write_feather(table, f"{fate}.lz4.feather")
    coded = table.set_column(1, "text", table["text"].dictionary_encode())
    feather.write_feather(coded, f"{fate}.zstd.feather", compression="zstd")
parquet.write_table(pa.table({"a": [1]}), "opaque.brotli.parquet", compression="brotli")
