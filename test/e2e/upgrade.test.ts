// These share the servers of upgrade/setup.ts, and its one upgrade from the previous release.
import './upgrade/pipeline.ts';
import './upgrade/messages.ts';
import './upgrade/sync.ts';
import './upgrade/addon.ts';
import './upgrade/rollout.ts';
import './upgrade/namespace-policy.ts';
import './upgrade/virtual-cluster.ts';
