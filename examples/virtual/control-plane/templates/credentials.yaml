{{- $name := .Release.Name }}
{{- $host := required "set host to the name that leads to the API server" .Values.host }}
{{- $clusterIP := required "set clusterIP to a free address in serviceRange" .Values.clusterIP }}

{{- /* Keys and tokens are made once. Every later revision reads them back. */}}
{{- $old := (lookup "v1" "Secret" .Release.Namespace (print $name "-credentials")).data | default dict }}
{{- $ca := dict }}
{{- if $old }}
{{- $ca = buildCustomCert (get $old "ca.crt") (get $old "ca.key") }}
{{- else }}
{{- $ca = genCAWithKey (print $name "-ca") 3650 (genPrivateKey "ecdsa") }}
{{- end }}
{{- $tokens := dict }}
{{- range list "admin" "kubeferry" "controller-manager" "coredns" }}
{{- $_ := set $tokens . (get $old (print . ".token") | b64dec | default (randAlphaNum 48)) }}
{{- end }}

{{- $addresses := list "127.0.0.1" $clusterIP }}
{{- $names := list "kubernetes" "kubernetes.default" "kubernetes.default.svc" (print "kubernetes.default.svc." .Values.clusterDomain) }}
{{- if regexMatch "^[0-9.]+$" $host }}
{{- $addresses = append $addresses $host }}
{{- else }}
{{- $names = append $names $host }}
{{- end }}
{{- $subjects := concat $addresses $names | join " " }}
{{- $serving := dict "Cert" (get $old "tls.crt" | b64dec) "Key" (get $old "tls.key" | b64dec) }}
{{- if ne $subjects (get $old "subjects" | b64dec) }}
{{- $serving = genSignedCertWithKey $name $addresses $names 3650 $ca (genPrivateKey "ecdsa") }}
{{- end }}

{{- define "kubeconfig" }}
{{- $cluster := dict "server" .server "certificate-authority-data" (b64enc .ca.Cert) }}
{{- $config := dict "apiVersion" "v1" "kind" "Config" "current-context" .name }}
{{- $_ := set $config "clusters" (list (dict "name" .name "cluster" $cluster)) }}
{{- $_ := set $config "users" (list (dict "name" .name "user" (dict "token" .token))) }}
{{- $_ := set $config "contexts" (list (dict "name" .name "context" (dict "cluster" .name "user" .name))) }}
{{- toYaml $config | b64enc }}
{{- end }}
{{- $inside := dict "name" $name "ca" $ca "server" "https://127.0.0.1:6443" }}
{{- $outside := dict "name" $name "ca" $ca "server" (printf "https://%s:%v" $host .Values.port) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-credentials
  annotations:
    # The data in etcd outlives the release, and its tokens are signed with these keys.
    helm.sh/resource-policy: keep
data:
  ca.crt: {{ b64enc $ca.Cert }}
  ca.key: {{ b64enc $ca.Key }}
  tls.crt: {{ b64enc $serving.Cert }}
  tls.key: {{ b64enc $serving.Key }}
  subjects: {{ b64enc $subjects }}
  service-account.key: {{ get $old "service-account.key" | default (genPrivateKey "ecdsa" | b64enc) }}
  {{- $lines := list }}
  {{- range $user, $token := $tokens }}
  {{ $user }}.token: {{ b64enc $token }}
  {{- $lines = append $lines (printf "%s,%s,%s,%s\n" $token $user $user (eq $user "coredns" | ternary "dns" "system:masters")) }}
  {{- end }}
  tokens.csv: {{ join "" $lines | b64enc }}
  {{- range list "controller-manager" "coredns" }}
  {{ . }}.kubeconfig: {{ include "kubeconfig" (merge (dict "token" (get $tokens .)) $inside) }}
  {{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-kubeconfig
data:
  tenant: {{ include "kubeconfig" (merge (dict "token" $tokens.admin) $outside) }}
  kubeferry: {{ include "kubeconfig" (merge (dict "token" $tokens.kubeferry) $outside) }}
