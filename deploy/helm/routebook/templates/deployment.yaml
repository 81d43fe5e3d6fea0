{{- if eq .Values.mode "etcd" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "routebook.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  minReadySeconds: {{ .Values.minReadySeconds }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "routebook.selector" . | nindent 6 }}
  template:
    {{- include "routebook.pod" . | nindent 4 }}
{{- end }}
