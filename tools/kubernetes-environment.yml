# What checks the files under deploy/: Kubernetes' API server with its store and client, and Compose.
channels: [conda-forge]
dependencies:
  - kubernetes-server=1.34
  - kubernetes-client=1.34
  - etcd
  - docker-compose
