"""`save NAME` writes a context, keys and a ciphertext, and `load NAME` computes with them, in any Pyfhel."""

import sys
import unittest

import numpy
import Pyfhel

action, name = sys.argv[1:]
scheme = Pyfhel.Pyfhel()
if action == "save":
    scheme.contextGen(scheme="bfv", n=4096, t_bits=20)
    scheme.keyGen()
    scheme.relinKeyGen()
for part in ("context", "public_key", "secret_key", "relin_key"):
    getattr(scheme, f"{action}_{part}")(f"{name}.{part}")
if action == "save":
    scheme.encryptInt(numpy.array([1, 2, 3, 4], dtype=numpy.int64)).save(f"{name}.operand")
    print(Pyfhel.__file__)
else:
    operand = Pyfhel.PyCtxt(pyfhel=scheme, fileName=f"{name}.operand")
    unittest.TestCase().assertEqual(list(scheme.decryptInt(~(operand * operand))[:4]), [1, 4, 9, 16])
