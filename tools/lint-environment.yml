channels: [conda-forge]
dependencies:
  - clang=22
  - clang-tools=22
  - clang-format=22
  - ruff
  - mypy
  - shellcheck
