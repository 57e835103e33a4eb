#!/bin/sh
# Runs the cases of `host` on SEALJET_BACKEND. It needs only the files beside it: host and the six modules.
set -eux
cd "$(dirname "$0")"

./host local ./open.so ./open_twin.so
./host local ./closed.so ./closed_twin.so
./host global ./open.so ./mixed.so
SEALJET_VERIFY=1 ./host global ./open.so ./mixed_twin.so
./host reload ./closed.so
