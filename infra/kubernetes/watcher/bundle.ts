// Writes the watcher's pod program, index.mjs and its chunks, into the directory given. Any further arguments are
// the files of users' controllers.
import { resolve } from 'node:path';
import { bundle } from '../../aws/bundle.ts';
import { checkedControllers } from '../../aws/controllers.ts';

bundle('watcher/pod', resolve(process.argv[2] ?? 'dist/watcher'), checkedControllers(process.argv.slice(3)));
