# Apply to the hub. The namespace "team" must exist on east, and team-api must be an explicitOnly Target.
apiVersion: kubeferry.dev/v1alpha1
kind: VirtualCluster
metadata:
  name: vc
spec:
  virtual: team-api
  host: east
  namespace: team
  sync: [networkpolicies]
  deletion: Keep # deleting the VirtualCluster leaves its pods and claims on the host
