import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { generatedPages, KINDS_FOLDER } from '../../scripts/docs.ts';

const ROOT = join(import.meta.dirname, '..', '..');
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const withoutCodeBlocks = (text) => text.replace(/^ *```.*?^ *```/gms, '');

/** As GitHub makes them: a repeated heading gets a number. */
function anchorsOf(text) {
  const slugs = [...withoutCodeBlocks(text).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

function brokenLinks(page, text = read(page)) {
  const links = withoutCodeBlocks(text)
    .replace(/`[^`\n]*`/g, '')
    .matchAll(/\]\((?![a-z]+:)([^)\s]+)\)/g);
  return [...links].flatMap(([, link]) => {
    const [file, anchor] = link.split('#');
    const path = file ? join(dirname(page), file) : page;
    const works = existsSync(join(ROOT, path)) && (!anchor || anchorsOf(read(path)).includes(anchor));
    return works ? [] : [`${page}: ${link}`];
  });
}

test('the generated pages match the schemas and the commands', async () => {
  const pages = await generatedPages();
  const paths = new Set([...Object.keys(pages), ...globSync(`${KINDS_FOLDER}/*`, { cwd: ROOT })]);
  const stale = [...paths].filter((path) => !existsSync(join(ROOT, path)) || read(path) !== pages[path]);
  expect(stale, 'these pages are stale: run npm run docs').toEqual([]);
});

test('every relative link leads to a file, and to a heading in it', () => {
  const pages = globSync(['*.md', '{docs,examples}/**/*.md'], { cwd: ROOT });
  expect(pages).toContain('docs/architecture.md');
  expect(pages.flatMap((page) => brokenLinks(page))).toEqual([]);
});

test('the link check notices a missing file and a missing heading', () => {
  const text = '[a](gone.md) [b](docs/architecture.md#gone) [c](docs/architecture.md#promises) [d](https://a.example)';
  expect(brokenLinks('README.md', text)).toEqual(['README.md: gone.md', 'README.md: docs/architecture.md#gone']);
});
