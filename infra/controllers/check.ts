// Loads the controller files that it is given, and fails with the reason. A construct cannot await, so it runs this.
import { messageOf } from '../../shared/support/errors.ts';
import { loadControllers } from './load.ts';

// The exits are explicit, because a controller may have started a timer or opened a connection.
await loadControllers(process.argv.slice(2)).then(
  () => process.exit(0),
  (error) => process.stderr.write(messageOf(error), () => process.exit(1)),
);
