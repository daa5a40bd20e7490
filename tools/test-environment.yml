# Clients and test runners. Also used to download the npm and PyPI packages that the build needs.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - nodejs
  - pytest
  - psycopg
  - postgresql=18
  - openjdk=17
  - maven
  - minio-server
  - krb5
  - prometheus
  # Builds fake-gcs-server.
  - go-nocgo
