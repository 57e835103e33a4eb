"""`save NAME` writes keys and a ciphertext, and `load NAME` computes with them, in any SEAL-Python."""

import sys
import unittest

import seal

action, name = sys.argv[1:]
parameters = seal.EncryptionParameters(seal.scheme_type.bfv)
parameters.set_poly_modulus_degree(4096)
parameters.set_coeff_modulus(seal.CoeffModulus.BFVDefault(4096))
parameters.set_plain_modulus(seal.PlainModulus.Batching(4096, 20))
context = seal.SEALContext(parameters)
encoder, evaluator = seal.BatchEncoder(context), seal.Evaluator(context)
if action == "save":
    keys = seal.KeyGenerator(context)
    operand = seal.Encryptor(context, keys.create_public_key()).encrypt(encoder.encode([1, 2, 3, 4]))
    for number, saved in enumerate((keys.secret_key(), keys.create_relin_keys(), operand)):
        saved.save(f"{name}.{number}")
    print(seal.__file__)
else:
    secret_key, relin_keys, operand = seal.SecretKey(), seal.RelinKeys(), seal.Ciphertext()
    for number, loaded in enumerate((secret_key, relin_keys, operand)):
        loaded.load(context, f"{name}.{number}")
    square = seal.Decryptor(context, secret_key).decrypt(evaluator.relinearize(evaluator.square(operand), relin_keys))
    unittest.TestCase().assertEqual(list(encoder.decode(square)[:4]), [1, 4, 9, 16])
