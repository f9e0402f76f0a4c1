// These share the servers of virtual-syncers/setup.ts, and run in this order.
import './virtual-syncers/optional.ts';
import './virtual-syncers/scheduler.ts';
import './virtual-syncers/multi-namespace.ts';
