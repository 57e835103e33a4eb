"""Changes settings through the package that the argument names."""

import sys
import unittest
from importlib import import_module

sealjet, check = import_module(sys.argv[1]), unittest.TestCase()

check.assertEqual(sealjet.setting("SEALJET_BACKEND"), "cpu")
sealjet.configure("SEALJET_THREADS", "3")
check.assertEqual(sealjet.setting("SEALJET_THREADS"), "3")

check.assertRaisesRegex(ValueError, 'SEALJET_THREADS cannot be "many"', sealjet.configure, "SEALJET_THREADS", "many")
check.assertRaisesRegex(ValueError, "SEALJET_COLOUR", sealjet.setting, "SEALJET_COLOUR")
check.assertRaisesRegex(ValueError, "null character", sealjet.configure, "SEALJET_THREADS", "1\0")
check.assertRaisesRegex(TypeError, "are strings", sealjet.configure, "SEALJET_THREADS", 1)
check.assertEqual(sealjet.setting("SEALJET_THREADS"), "3")

sealjet.configure("SEALJET_DEVICE", "1000")
check.assertRaisesRegex(RuntimeError, "not available", sealjet.configure, "SEALJET_BACKEND", "cuda")
check.assertEqual(sealjet.statistics()["backend"], "cpu")
