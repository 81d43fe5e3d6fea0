# One node with its metrics, alerts and traces, for one machine. Run make image first.
# Nothing here asks who is calling, so every port is bound to 127.0.0.1.
name: routebook

services:
  routebook:
    image: localhost/routebook:latest
    pull_policy: never
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      ROUTEBOOK_INSECURE: "true"
      # Turns the check against DNS rebinding back on.
      ROUTEBOOK_ALLOWED_HOST: routebook
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces
    ports:
      - 127.0.0.1:9876:9876
      - 127.0.0.1:9886:9886
      - 127.0.0.1:9887:9887
    volumes:
      - routebook:/var/lib/routebook

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/routebook.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/routebook.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/routebook.yaml:ro
      - ../grafana:/etc/grafana/dashboards:ro

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:16686:16686

volumes:
  routebook:
  prometheus:
