import { execFileSync, spawnSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromium } from 'playwright-core';

function findChromium(): string | undefined {
  const names = 'command -v chromium || command -v chromium-browser || command -v google-chrome';
  return process.env.CHROMIUM || spawnSync('sh', ['-c', names], { encoding: 'utf8' }).stdout.trim() || undefined;
}

/** Debian's Chromium, which is installed first if this is root on a machine without one. */
export function launchBrowser() {
  if (!findChromium() && process.getuid() === 0) {
    // Two suites may come here at once.
    const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
    execFileSync(
      'flock',
      [
        join(tmpdir(), 'kubeferry-chromium.lock'),
        'sh',
        '-c',
        'apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core',
      ],
      { env, maxBuffer: 64 << 20 },
    );
  }
  const executablePath = findChromium();
  if (!executablePath) throw new Error('these tests need Chromium; install it, or set CHROMIUM to its path');
  // No name resolves, so the browser reaches nothing but loopback.
  const args = [
    '--disable-gpu',
    '--disable-quic',
    '--disable-sync',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ];
  return chromium.launch({ executablePath, args });
}
