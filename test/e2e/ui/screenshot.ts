// `npm run screenshot`: the picture in the README, from the fleet of `npm start -- --ui`.
import { join } from 'node:path';
import { startUi } from '../../../cli/ui/server.ts';
import { addSamplePolicies } from '../../../infra/local/sample-fleet.ts';
import { SAMPLE_TARGETS, startSandbox } from '../../../infra/local/sandbox.ts';
import { quiet } from '../../bench/observer.ts';
import { launchBrowser } from '../../support/browser.ts';
import { ROOT } from '../../support/program.ts';

await using sandbox = await startSandbox({ targets: SAMPLE_TARGETS, log: quiet, signal: new AbortController().signal });
await addSamplePolicies(sandbox.hub.api);
using ui = await startUi(sandbox.hub.api);
await using browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1100, height: 640 } });
await page.goto(ui.url);
await page.getByLabel('Held: Addon/gateway on east').waitFor();
await page.screenshot({ path: join(ROOT, 'docs', 'web-view.png') });
