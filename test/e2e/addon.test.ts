// These share the servers of addon/setup.ts, and run in this order.
import './addon/installing.ts';
import './addon/variables.ts';
import './addon/updates.ts';
import './addon/hooks.ts';
import './addon/targets.ts';
import './addon/inputs.ts';
