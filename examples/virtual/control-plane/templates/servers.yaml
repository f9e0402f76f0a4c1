{{- define "confined" }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  # The images of the API server and CoreDNS give their programs this capability, and cannot start without it.
  capabilities: { drop: [ALL], add: [NET_BIND_SERVICE] }
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  clusterIP: {{ .Values.clusterIP }}
  selector: { kubeferry.dev/control-plane: {{ .Release.Name }} }
  ports:
    - { name: https, port: 443, targetPort: 6443 }
    - { name: dns, port: 53, targetPort: 1053, protocol: UDP }
    - { name: dns-tcp, port: 53, targetPort: 1053 }
---
# Only the API server is offered outside the host.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-external
spec:
  type: {{ .Values.serviceType }}
  selector: { kubeferry.dev/control-plane: {{ .Release.Name }} }
  ports:
    - name: https
      port: {{ .Values.port }}
      targetPort: 6443
      {{- if eq .Values.serviceType "NodePort" }}
      nodePort: {{ .Values.port }}
      {{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
spec:
  serviceName: {{ .Release.Name }}
  selector:
    matchLabels: { kubeferry.dev/control-plane: {{ .Release.Name }} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: {{ .Values.storage }} }
  template:
    metadata:
      labels: { kubeferry.dev/control-plane: {{ .Release.Name }} }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: credentials
          secret: { secretName: {{ .Release.Name }}-credentials }
        - name: dns
          secret:
            secretName: {{ .Release.Name }}-credentials
            items: [{ key: coredns.kubeconfig, path: kubeconfig }]
        - name: corefile
          configMap: { name: {{ .Release.Name }}-coredns }
      containers:
        # It has no authentication, so it listens inside this pod only.
        - name: etcd
          image: {{ .Values.images.etcd }}
          command:
            - etcd
            - --data-dir=/data/etcd
            - --listen-client-urls=http://127.0.0.1:2379
            - --advertise-client-urls=http://127.0.0.1:2379
            - --listen-peer-urls=http://127.0.0.1:2380
          volumeMounts: [{ name: data, mountPath: /data }]
          resources:
            requests: { cpu: 50m, memory: 128Mi }
          {{- include "confined" . | indent 10 }}
        - name: kube-apiserver
          image: {{ .Values.images.apiServer }}
          command:
            - kube-apiserver
            - --bind-address=0.0.0.0
            - --secure-port=6443
            - --advertise-address={{ .Values.clusterIP }}
            - --etcd-servers=http://127.0.0.1:2379
            - --service-cluster-ip-range={{ .Values.serviceRange }}
            # kubeferry points default/kubernetes at the Service above.
            - --endpoint-reconciler-type=none
            - --authorization-mode=RBAC
            - --token-auth-file=/credentials/tokens.csv
            - --client-ca-file=/credentials/ca.crt
            - --tls-cert-file=/credentials/tls.crt
            - --tls-private-key-file=/credentials/tls.key
            - --service-account-issuer=https://kubernetes.default.svc
            - --service-account-key-file=/credentials/service-account.key
            - --service-account-signing-key-file=/credentials/service-account.key
            - --profiling=false
          readinessProbe:
            httpGet: { scheme: HTTPS, port: 6443, path: /readyz }
          volumeMounts: [{ name: credentials, mountPath: /credentials, readOnly: true }]
          resources:
            requests: { cpu: 100m, memory: 384Mi }
          {{- include "confined" . | indent 10 }}
        - name: kube-controller-manager
          image: {{ .Values.images.controllerManager }}
          command:
            - kube-controller-manager
            - --kubeconfig=/credentials/controller-manager.kubeconfig
            # Those that are off would compete with the host for its nodes and volumes.
            - --controllers=*,-nodeipam,-nodelifecycle,-persistentvolume-binder,-attachdetach,-persistentvolume-expander,-cloud-node-lifecycle,-ttl
            - --root-ca-file=/credentials/ca.crt
            - --service-account-private-key-file=/credentials/service-account.key
            - --leader-elect=false
            - --secure-port=0
          volumeMounts: [{ name: credentials, mountPath: /credentials, readOnly: true }]
          resources:
            requests: { cpu: 50m, memory: 128Mi }
          {{- include "confined" . | indent 10 }}
        - name: coredns
          image: {{ .Values.images.coreDNS }}
          args: [-conf, /corefile/Corefile]
          volumeMounts:
            - { name: corefile, mountPath: /corefile, readOnly: true }
            - { name: dns, mountPath: /dns, readOnly: true }
          resources:
            requests: { cpu: 20m, memory: 64Mi }
          {{- include "confined" . | indent 10 }}
