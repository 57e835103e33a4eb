"""The `sealjet` command, as this wheel has it."""

import os
import sys
from pathlib import Path

os.execv(Path(__file__).with_name("sealjet"), ["sealjet", *sys.argv[1:]])
