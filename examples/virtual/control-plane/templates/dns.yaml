apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-coredns
data:
  Corefile: |
    .:1053 {
      bind 0.0.0.0
      errors
      kubernetes {{ .Values.clusterDomain }} in-addr.arpa ip6.arpa {
        kubeconfig /dns/kubeconfig {{ .Release.Name }}
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
      }
      forward . /etc/resolv.conf
      cache 5
    }
---
# kubeferry applies these to the virtual cluster. Add what every tenant should start with.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-init-manifests
data:
  manifests: |
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: { name: coredns }
    rules:
      - apiGroups: ["", discovery.k8s.io]
        resources: [namespaces, services, endpoints, endpointslices, pods]
        verbs: [list, watch]
    ---
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: { name: coredns }
    roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coredns }
    subjects: [{ apiGroup: rbac.authorization.k8s.io, kind: User, name: coredns }]
