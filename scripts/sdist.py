"""Downloads a source distribution from wherever pip is set up to look, and runs none of its code.

`pip download` would build the package's metadata, which installs its build requirements and refuses a Python that the
package does not support. pip has no public way round that, so deps.py runs this on a pinned release of pip.
"""

import sys
from importlib import import_module
from pathlib import Path


def download(package: str, version: str) -> bytes:
    command = import_module("pip._internal.commands").create_command("download")
    options, _ = command.parse_args(["--no-binary=:all:", "--no-cache-dir"])
    with command._build_session(options) as session:
        finder = command._build_package_finder(options, session, ignore_requires_python=True)
        for candidate in finder.find_all_candidates(package):
            if str(candidate.version) == version:
                # Some servers label a .tar.gz as compressed in transit, and it would then be unpacked.
                response = session.get(candidate.link.url, headers={"Accept-Encoding": "identity"}, stream=True)
                response.raise_for_status()
                return bytes(response.raw.read())
    sys.exit(f"error: pip finds no source distribution of {package} {version}; check the network and `pip config list`")


if __name__ == "__main__":
    name, release, destination = sys.argv[1:]
    Path(destination).write_bytes(download(name, release))
