// These share the servers of sync-outages/setup.ts, and run in this order.
import './sync-outages/removal.ts';
import './sync-outages/late-handlers.ts';
import './sync-outages/targets.ts';
import './sync-outages/messages.ts';
import './sync-outages/cached-reads.ts';
import './sync-outages/shared-delivery.ts';
import './sync-outages/batch-lists.ts';
