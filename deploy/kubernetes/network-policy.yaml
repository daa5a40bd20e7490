# Only Fulmar's own servers reach the Flight port. Add a `from` to the second rule to limit clients too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fulmar
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: fulmar}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: fulmar}
      ports:
        - port: 8434
    # Clients of the roots, and Prometheus on every server.
    - ports:
        - port: 5433
        - port: 8433
