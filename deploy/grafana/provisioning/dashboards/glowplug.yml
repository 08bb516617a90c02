apiVersion: 1
providers:
  - name: Glowplug
    type: file
    options:
      path: /var/lib/grafana/dashboards
