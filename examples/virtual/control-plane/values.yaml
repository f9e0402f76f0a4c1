# The host's own range of Service addresses. Both clusters must use the same.
serviceRange: 10.96.0.0/16

# A free address in that range. It is in the certificate, and pods reach the API server and DNS there.
clusterIP: ""

# How the hub and the tenant reach the API server: the Service's type, and the name and port that lead to it.
serviceType: LoadBalancer
host: ""
port: 443

clusterDomain: cluster.local
storage: 5Gi

images:
  etcd: registry.k8s.io/etcd:3.6.5-0
  apiServer: registry.k8s.io/kube-apiserver:v1.34.3
  controllerManager: registry.k8s.io/kube-controller-manager:v1.34.3
  coreDNS: registry.k8s.io/coredns/coredns:v1.12.1
