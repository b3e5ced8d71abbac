# Whoever reaches a Ray port can run code, and port 8420 speaks plain HTTP. Outgoing traffic is not restricted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: retentive
spec:
  podSelector:
    matchLabels: &pods {app: retentive}
  policyTypes: [Ingress]
  ingress:
    # Ray, and the link on ports that the kernel chooses. During an upgrade this spans both clusters, as it must.
    - from:
        - podSelector:
            matchLabels: *pods
    # The operator deploys through the dashboard and checks the head's proxy.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kuberay-system}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
      ports: [{port: 8265}, {port: 8420}]
    # The namespaces of your TLS proxy and of Prometheus.
    - from:
        - namespaceSelector:
            matchLabels: {retentive-access: "true"}
      ports: [{port: 8420}]
