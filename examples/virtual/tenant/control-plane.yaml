# Apply to the hub. Store the chart there first:
#   helm package examples/virtual/control-plane
#   kubectl -n kubeferry-system create configmap control-plane-chart --from-file=control-plane-1.0.0.tgz
apiVersion: kubeferry.dev/v1alpha1
kind: Addon
metadata:
  name: shop-control-plane
spec:
  targets: { names: [east] }
  namespace: { name: shop, create: true }
  resources:
    - helm:
        chart:
          configMap: { name: control-plane-chart }
        releaseName: shop # the VirtualCluster's name
        values:
          serviceRange: 10.96.0.0/16
          clusterIP: 10.96.0.100
          host: shop.clusters.example.com
