"""Multiplies and rotates in SEAL-Python, and compares the saved bytes with those of SEAL's own code."""

import unittest

import seal
import seal_sealjet as sealjet

check = unittest.TestCase()
parameters = seal.EncryptionParameters(seal.scheme_type.bfv)
parameters.set_poly_modulus_degree(8192)
parameters.set_coeff_modulus(seal.CoeffModulus.BFVDefault(8192))
parameters.set_plain_modulus(seal.PlainModulus.Batching(8192, 20))
context = seal.SEALContext(parameters)
keys, encoder, evaluator = seal.KeyGenerator(context), seal.BatchEncoder(context), seal.Evaluator(context)
relin_keys, galois_keys = keys.create_relin_keys(), keys.create_galois_keys()
operand = seal.Encryptor(context, keys.create_public_key()).encrypt(encoder.encode([1, 2, 3, 4]))


def rotated_square() -> bytes:
    result = evaluator.rotate_rows(evaluator.relinearize(evaluator.square(operand), relin_keys), 1, galois_keys)
    check.assertEqual(list(encoder.decode(seal.Decryptor(context, keys.secret_key()).decrypt(result))[:3]), [4, 9, 16])
    return bytes(result.to_string())


# Our wheel of release 3a0e281 saved with zstd, which the registry's lacks.
reloaded = context.from_cipher_str(operand.to_string(seal.compr_mode_type.zstd))
check.assertTrue(reloaded.to_string() == operand.to_string(seal.compr_mode_type.none))

backend = sealjet.setting("SEALJET_BACKEND")
sealjet.configure("SEALJET_BACKEND", "off")
sealjet.reset_statistics()
stock = rotated_square()
check.assertEqual(sealjet.statistics()["accelerated_calls"], 0)

sealjet.configure("SEALJET_BACKEND", backend)
check.assertTrue(rotated_square() == stock)
check.assertLessEqual({"square", "relinearize", "apply_galois"}, sealjet.statistics()["operations"].keys())
