apiVersion: v2
name: control-plane
description: The control plane and DNS of one virtual cluster, for a kubeferry VirtualCluster of the release's name.
version: 1.0.0
