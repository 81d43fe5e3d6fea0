# Etcd mode, with every option that independent.yaml leaves off.
mode: etcd
access: {existingSecret: access}
tls: {existingSecret: node-cert, clientCASecret: authority, requireClientCert: true}
etcd:
  endpoints: ["https://127.0.0.1:2379"]
  prefix: /east/
  nodeTTL: 30s
  caSecret: authority
  clientCertSecret: node-cert
  user: root
  passwordSecret: etcd-password
image: {pullSecrets: [registry]}
env:
  - {name: OTEL_SERVICE_NAME, value: east}
service: {type: LoadBalancer, annotations: {example.com/internal: "true"}}
networkPolicy:
  httpFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  egress:
    - ports: [{port: 2379}]
serviceMonitor: {enabled: true, tokenSecret: scraper, labels: {release: monitoring}}
podAnnotations: {example.com/owner: messaging}
podLabels: {team: messaging}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations:
  - {key: dedicated, operator: Exists}
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {team: messaging}}
