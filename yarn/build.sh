#!/usr/bin/env bash
# yarn/build.sh OUTPUT: compiles the application master into a C++ file that holds its jar. CMake runs it.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/setup.sh
source tools/setup.sh
use_environment test tools/test-environment.yml
python tools/embed_master.py "$1"
