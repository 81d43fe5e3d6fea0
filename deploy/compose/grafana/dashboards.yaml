apiVersion: 1
providers:
  - name: routebook
    type: file
    options:
      path: /etc/grafana/dashboards
