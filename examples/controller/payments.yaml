apiVersion: example.com/v1
kind: Team
metadata: { name: payments }
spec:
  targets:
    selector: { matchLabels: { env: prod } }
  cpu: "8"
  members: [payments-ci]
