{{- include "routebook.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "routebook.metadata" . | nindent 2 }}
data:
  routebook.yaml: |
    {{- include "routebook.config" . | nindent 4 }}
