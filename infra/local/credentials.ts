import { execFile } from 'node:child_process';
import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';

export interface Credentials {
  /** Self-signed, so it is also the cluster's certificate authority. */
  readonly cert: string;
  readonly key: string;
  readonly adminToken: string;
  readonly paths: Readonly<Record<'cert' | 'key' | 'serviceAccountKey' | 'tokens', string>>;
}

/** No configuration file is read, so that the machine's own openssl.cnf cannot add to the certificate. */
const CERTIFICATE = [
  ['-config', '/dev/null'],
  ['-days', '365'],
  ['-subj', '/CN=kubeferry-local'],
  ['-addext', 'basicConstraints = critical, CA:TRUE'],
  ['-addext', 'subjectKeyIdentifier = hash'],
  ['-addext', 'subjectAltName = IP:127.0.0.1, DNS:localhost'],
].flat();

/** Writes one cluster's keys into `directory`. No two clusters share any, so mixed-up credentials fail as they should. */
export async function createCredentials(bin: string, directory: string): Promise<Credentials> {
  const paths = {
    cert: join(directory, 'serving.crt'),
    key: join(directory, 'serving.key'),
    serviceAccountKey: join(directory, 'service-account.key'),
    tokens: join(directory, 'tokens.csv'),
  };
  const key = privateKey();
  const adminToken = randomBytes(24).toString('hex');
  await Promise.all([
    writeFile(paths.key, key),
    writeFile(paths.serviceAccountKey, privateKey()),
    writeFile(paths.tokens, `${adminToken},admin,admin,system:masters\n`),
  ]);
  // Node cannot issue certificates; this is the toolchain's openssl, not the system's.
  const args = ['req', '-x509', '-new', ...CERTIFICATE, '-key', paths.key, '-out', paths.cert];
  await promisify(execFile)(join(bin, 'openssl'), args);
  return { cert: await readFile(paths.cert, 'utf8'), key, adminToken, paths };
}

function privateKey(): string {
  const pair = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return pair.privateKey.export({ type: 'sec1', format: 'pem' }).toString();
}
