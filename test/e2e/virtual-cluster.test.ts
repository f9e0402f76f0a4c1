// These share the servers of virtual-cluster/setup.ts, and run in this order.
import './virtual-cluster/starting.ts';
import './virtual-cluster/deployment.ts';
import './virtual-cluster/endpoint-slices.ts';
import './virtual-cluster/fields.ts';
import './virtual-cluster/pods.ts';
import './virtual-cluster/services.ts';
import './virtual-cluster/tenant-limits.ts';
import './virtual-cluster/shared-namespace.ts';
import './virtual-cluster/adoption.ts';
import './virtual-cluster/removal.ts';
