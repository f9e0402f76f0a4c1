// These share the servers of sync-copies/setup.ts, and run in this order.
import './sync-copies/content.ts';
import './sync-copies/changes.ts';
import './sync-copies/ownership.ts';
import './sync-copies/spec.ts';
import './sync-copies/bad-input.ts';
