{{- if .Values.serviceMonitor.enabled -}}
{{- $monitor := .Values.serviceMonitor -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "routebook.metadata" . | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The alerts and the dashboard expect job="routebook".
  jobLabel: app.kubernetes.io/name
  # One Service, so that each node is scraped once.
  selector:
    matchLabels:
      {{- include "routebook.selector" . | nindent 6 }}
      app.kubernetes.io/component: brokers
  endpoints:
    - port: http
      interval: {{ $monitor.interval }}
      {{- with $monitor.tokenSecret }}
      authorization:
        credentials: {name: {{ quote . }}, key: {{ quote $monitor.tokenKey }}}
      {{- end }}
      {{- if .Values.tls.existingSecret }}
      scheme: https
      tlsConfig:
        {{- if $monitor.tlsConfig }}
        {{- toYaml $monitor.tlsConfig | nindent 8 }}
        {{- else }}
        serverName: {{ include "routebook.name" . }}.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ quote .Values.tls.existingSecret }}, key: ca.crt}
        {{- end }}
      {{- end }}
{{- end }}
