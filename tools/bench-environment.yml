# The copy tools that the benchmarks run beside Fulmar.
channels: [conda-forge]
dependencies:
  - rclone
  - rsync
  - s5cmd
