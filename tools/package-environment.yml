# Sets the run paths in a package.
channels: [conda-forge]
dependencies:
  - patchelf=0.19
