# All that the default syncers need on the host. Each other syncer needs the same verbs on its own kind.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-syncer
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-syncer
  annotations: { kubernetes.io/service-account.name: {{ .Release.Name }}-syncer }
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-syncer
rules:
  - apiGroups: [""]
    resources: [pods, services, endpoints, configmaps, secrets, persistentvolumeclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [pods/status, pods/ephemeralcontainers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-syncer
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-syncer }
subjects: [{ kind: ServiceAccount, name: {{ .Release.Name }}-syncer, namespace: {{ .Release.Namespace }} }]
---
# kubeferry knows a cluster by the uid of the namespace kube-system. This allows reading that one object.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Namespace }}-{{ .Release.Name }}-syncer
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Namespace }}-{{ .Release.Name }}-syncer
  namespace: kube-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Namespace }}-{{ .Release.Name }}-syncer }
subjects: [{ kind: ServiceAccount, name: {{ .Release.Name }}-syncer, namespace: {{ .Release.Namespace }} }]
