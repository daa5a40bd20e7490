# kubectl apply --kustomize deploy/kubernetes, once the ConfigMap and the Secret of docs/deploying.md exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fulmar
images:
  # No image is published. Name the one that you pushed.
  - name: fulmar
    newName: registry.example.com/fulmar
    newTag: 0.1.0
resources:
  - namespace.yaml
  - network-policy.yaml
  - root.yaml
  - data.yaml
  - ingest.yaml
  - compact.yaml
