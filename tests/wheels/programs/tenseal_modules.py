"""Passes a result of TenSEAL's tensors to its `sealapi` module, and compares both with SEAL's own code."""

import unittest
from pathlib import Path

import tenseal as ts
from tenseal import sealapi, sealjet

check = unittest.TestCase()
context = ts.context(ts.SCHEME_TYPE.CKKS, 8192, coeff_mod_bit_sizes=[60, 40, 40, 60])
context.global_scale = 2.0**40
seal_context = context.seal_context().data
vector = ts.ckks_vector(context, [1.0, 2.0, 3.0])


def negated_square() -> bytes:
    [ciphertext] = vector.square().ciphertext()
    sealapi.Evaluator(seal_context).negate_inplace(ciphertext)
    plain = sealapi.Plaintext()
    sealapi.Decryptor(seal_context, context.secret_key().data).decrypt(ciphertext, plain)
    for value, expected in zip(sealapi.CKKSEncoder(seal_context).decode_double(plain), (-1, -4, -9)):
        check.assertAlmostEqual(value, expected, places=3)
    ciphertext.save("ciphertext")
    return Path("ciphertext").read_bytes()


backend = sealjet.setting("SEALJET_BACKEND")
sealjet.configure("SEALJET_BACKEND", "off")
sealjet.reset_statistics()
stock = negated_square()
check.assertEqual(sealjet.statistics()["accelerated_calls"], 0)

sealjet.configure("SEALJET_BACKEND", backend)
check.assertTrue(negated_square() == stock)
sealjet.synchronize()
# One report has the calls of both modules.
check.assertLessEqual({"square", "negate"}, sealjet.statistics()["operations"].keys())
