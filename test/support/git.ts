import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';

/** A file's content, a symbolic link, or null to delete the path. */
type Files = Record<string, string | Buffer | { link: string } | null>;

/** A repository on the branch main, served on loopback by the real `git http-backend`. */
export async function serveRepository(files: Files, { login = '' } = {}) {
  const root = mkdtempSync(join(tmpdir(), 'kubeferry-git-'));
  const directory = join(root, 'fleet');
  const env = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: '1' };
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
  const git = (...args) =>
    execFileSync('git', [...identity, ...args], { cwd: directory, env, encoding: 'utf8' }).trim();
  mkdirSync(directory);
  git('init', '-q', '-b', 'main');

  function push(changes: Files): string {
    for (const [name, content] of Object.entries(changes)) {
      const path = join(directory, name);
      rmSync(path, { recursive: true, force: true });
      mkdirSync(dirname(path), { recursive: true });
      if (typeof content?.link === 'string') symlinkSync(content.link, path);
      else if (content !== null) writeFileSync(path, content);
    }
    git('add', '-A');
    git('commit', '-q', '--allow-empty', '-m', 'Change');
    return git('rev-parse', 'HEAD');
  }

  const state = { polls: 0, fetches: 0, isDown: false };
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    if (state.isDown) return response.writeHead(503).end();
    if (login && headers.authorization !== `Basic ${btoa(login)}`) return response.writeHead(401).end();
    const [path, query = ''] = url.split('?');
    const body = await buffer(request);
    if (body.includes('command=ls-refs')) state.polls++;
    if (body.includes('want ')) state.fetches++;
    const cgi = { REQUEST_METHOD: method, PATH_INFO: path, QUERY_STRING: query, CONTENT_TYPE: headers['content-type'] };
    const settings = { GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: '1', GIT_PROTOCOL: headers['git-protocol'] };
    const backend = spawn('git', ['http-backend'], { env: { ...env, ...cgi, ...settings } });
    backend.stdin.on('error', () => {}).end(body);
    const output = await buffer(backend.stdout);
    const end = output.indexOf('\r\n\r\n');
    const lines = output.subarray(0, end).toString().split('\r\n');
    const { Status = '200', ...fields } = Object.fromEntries(lines.map((line) => line.split(': ')));
    response.writeHead(Number.parseInt(Status, 10), fields).end(output.subarray(end + 4));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/fleet`,
    first: push(files),
    directory,
    state,
    push,
    git,
    [Symbol.dispose]() {
      server.close().closeAllConnections();
      rmSync(root, { recursive: true });
    },
  };
}
