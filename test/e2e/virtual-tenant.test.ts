// These share the servers of virtual-tenant/setup.ts, and run in this order.
import './virtual-tenant/guide.ts';
import './virtual-tenant/workloads.ts';
import './virtual-tenant/logs-and-exec.ts';
