import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import * as git from 'isomorphic-git';

const MAX_PACKET_BYTES = 65_000;

function packet(...parts: (string | Uint8Array)[]): Buffer {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from((content.length + 4).toString(16).padStart(4, '0')), content]);
}

/** For the tour, on a machine that may lack git: serves a folder as a repository with one commit on the branch main. */
export async function serveAsRepository(folder: string, gitdir: string): Promise<Disposable & { url: string }> {
  const repository = { fs, gitdir };
  const oids: string[] = [];
  const stored = async (writing: Promise<string>): Promise<string> => oids[oids.push(await writing) - 1] as string;
  async function writeTree(path: string): Promise<string> {
    const entries = fs.readdirSync(path, { withFileTypes: true }).map(async (entry): Promise<git.TreeEntry> => {
      const inner = join(path, entry.name);
      if (entry.isDirectory()) return { mode: '040000', path: entry.name, type: 'tree', oid: await writeTree(inner) };
      return {
        mode: '100644',
        path: entry.name,
        type: 'blob',
        oid: await stored(git.writeBlob({ ...repository, blob: fs.readFileSync(inner) })),
      };
    });
    return stored(git.writeTree({ ...repository, tree: await Promise.all(entries) }));
  }
  await git.init({ ...repository, bare: true, defaultBranch: 'main' });
  const commit = await stored(
    git.commit({
      ...repository,
      tree: await writeTree(folder),
      message: 'Add the examples',
      author: { name: 'kubeferry demo' },
    }),
  );
  const { packfile = new Uint8Array() } = await git.packObjects({ ...repository, oids: [...new Set(oids)] });

  const flush = Buffer.from('0000');
  const capabilities = 'side-band-64k shallow symref=HEAD:refs/heads/main';
  const refs = [
    packet('# service=git-upload-pack\n'),
    flush,
    packet(`${commit} HEAD\0${capabilities}\n`),
    packet(`${commit} refs/heads/main\n`),
    flush,
  ];
  const pack = [flush, packet('NAK\n')];
  for (let at = 0; at < packfile.length; at += MAX_PACKET_BYTES)
    pack.push(packet('\x01', packfile.subarray(at, at + MAX_PACKET_BYTES)));
  const server = createServer(({ method }, response) => {
    const [type, body] = method === 'GET' ? ['advertisement', refs] : ['result', [...pack, flush]];
    response.writeHead(200, { 'content-type': `application/x-git-upload-pack-${type}` }).end(Buffer.concat(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/examples`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
