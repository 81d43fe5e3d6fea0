apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "routebook.metadata" . | nindent 2 }}
automountServiceAccountToken: false
