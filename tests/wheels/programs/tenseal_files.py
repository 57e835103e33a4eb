"""`save NAME` writes a context with its keys and a vector, and `load NAME` computes with them, in any TenSEAL."""

import sys
import unittest
from pathlib import Path

import tenseal as ts

action, name = sys.argv[1:]
context_file, vector_file = Path(f"{name}.context"), Path(f"{name}.vector")
if action == "save":
    context = ts.context(ts.SCHEME_TYPE.BFV, 4096, plain_modulus=1032193)
    context.generate_galois_keys()
    context_file.write_bytes(context.serialize(save_secret_key=True))
    vector_file.write_bytes(ts.bfv_vector(context, [1, 2, 3, 4]).serialize())
    print(ts.__file__)
else:
    vector = ts.bfv_vector_from(ts.context_from(context_file.read_bytes()), vector_file.read_bytes())
    unittest.TestCase().assertEqual((vector * vector).sum().decrypt(), [30])
