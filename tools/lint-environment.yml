channels: [conda-forge]
dependencies:
  - clang=22
  - clang-tools=22
  - clang-format=22
  - python=3.12
  - ruff=0.16
  - mypy=1.20
  - shellcheck=0.11
