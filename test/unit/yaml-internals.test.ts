import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Composer, Lexer, parseDocument } from 'yaml';
import { parseDocumentTree } from '../../shared/manifests/yaml/syntax.ts';
import { runAtOnce } from '../../shared/support/steps.ts';

const readJson = (path) => JSON.parse(readFileSync(new URL(path, import.meta.url), 'utf8'));

test('yaml is pinned to the installed version', () => {
  expect(readJson('../../package.json').dependencies.yaml).toBe(
    readJson('../../node_modules/yaml/package.json').version,
  );
});

test('the private members that the parser uses exist', () => {
  expect(new Lexer()).toMatchObject({
    indentNext: 0,
    parseFlowCollection: expect.any(Function),
    parseQuotedScalar: expect.any(Function),
  });
  expect(new Composer()).toMatchObject({ onError: expect.any(Function) });
});

test.each([
  ['a:\n  b: [1,\n2]\n', { a: { b: ['1', '2'] } }],
  ['a:\n  b: "one\ntwo"\n', { a: { b: 'one two' } }],
])('indentation that yaml refuses and kubectl takes is read: %j', (text, value) => {
  expect(parseDocument(text).errors).not.toEqual([]);
  expect(runAtOnce(parseDocumentTree(text))?.toJSON()).toEqual(value);
});

test('the composer stops at the first error, before it sees the second document', () => {
  expect(() => runAtOnce(parseDocumentTree('a: "\\q"\n...\nb: 1\n'))).toThrow(/unknown escape/);
});
