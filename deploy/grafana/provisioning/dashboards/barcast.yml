apiVersion: 1
providers:
  - name: barcast
    folder: barcast
    type: file
    options: { path: /etc/grafana/dashboards }
